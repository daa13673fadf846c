package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/internal/dial"
)

const noPasswordHint = "no password was given for the user in --remote: give it with --remote-password-stdin"

// remoteFlags is how a link logs in to another broker.
type remoteFlags struct {
	RemotePasswordStdin bool    `help:"Read the password of the URL's user from stdin."`
	RemoteCA            *string `name:"remote-ca" placeholder:"FILE" help:"Trust these PEM certificates in place of the system's."`
	RemoteCert          *string `placeholder:"FILE" help:"Present this PEM certificate to it."`
	RemoteKey           *string `placeholder:"FILE" help:"Its private key, unless that is in the same file."`
}

// check refuses the flags that would go unused, as checkTLSFlags does.
func (f remoteFlags) check(remote remoteURL) error {
	for _, file := range []struct {
		flag string
		path *string
	}{{"--remote-ca", f.RemoteCA}, {"--remote-cert", f.RemoteCert}, {"--remote-key", f.RemoteKey}} {
		switch {
		case file.path == nil:
		case *file.path == "":
			return fmt.Errorf("%s %w", file.flag, errEmpty)
		case !usesTLS(remote.String()):
			return fmt.Errorf("%s is for a --remote that begins with %s", file.flag, tlsScheme)
		}
	}
	switch {
	case !f.RemotePasswordStdin:
	case len(remote.servers) == 0 || slices.ContainsFunc(remote.servers, func(s dial.Server) bool { return s.User == "" }):
		return errors.New("--remote-password-stdin needs a --remote with a user, as in gannet://user@host")
	case slices.ContainsFunc(remote.servers, func(s dial.Server) bool { return s.Password != "" }):
		return errors.New("give the password in --remote or with --remote-password-stdin, not both")
	}
	return nil
}

// url returns the other broker's URL with its password, which is for this broker only.
func (f remoteFlags) url(remote remoteURL) (_ string, err error) {
	var password string
	if f.RemotePasswordStdin {
		if password, err = knownPassword(); err != nil {
			return "", err
		}
	}
	servers := slices.Clone(remote.servers)
	for i := range servers {
		servers[i].Password = cmp.Or(servers[i].Password, password)
	}
	return dial.URL(servers), nil
}

func (f remoteFlags) certificates() (client.LinkTLS, error) {
	text, _, err := pemFiles{
		ca:   pemFile{"--remote-ca", valueOr(f.RemoteCA, "")},
		cert: pemFile{"--remote-cert", valueOr(f.RemoteCert, "")},
		key:  pemFile{"--remote-key", valueOr(f.RemoteKey, "")},
	}.read()
	return text, err
}

func (f remoteFlags) lacksPassword(remote remoteURL) bool {
	return !f.RemotePasswordStdin && slices.ContainsFunc(remote.servers, func(s dial.Server) bool { return s.User != "" && s.Password == "" })
}

// hint explains why a link could not log in. The cause comes from the broker, as text.
func (f remoteFlags) hint(err error, remote remoteURL) string {
	switch cause := err.Error(); {
	case strings.Contains(cause, "unknown authority") && f.RemoteCA == nil:
		return "name the other broker's authority with --remote-ca"
	case strings.Contains(cause, "certificate required") && f.RemoteCert == nil:
		return "give --remote-cert and --remote-key, from an authority that the other broker trusts"
	case strings.Contains(cause, client.ErrLogin.Error()) && f.lacksPassword(remote):
		return noPasswordHint
	}
	return ""
}
