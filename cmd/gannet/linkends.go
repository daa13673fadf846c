package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/internal/dial"
)

// linkEnds is the arguments that tell one link from another.
type linkEnds struct {
	From   topicName `arg:"" help:"The source: a subject or a pattern."`
	To     topicName `arg:"" help:"The target: a subject, or a pattern with the source's wildcards."`
	Remote remoteURL `group:"Another broker:" placeholder:"URL" help:"The broker that the target is at, as gannet://user@host:port/group/product or with gannet+tls://. Default: this one."`
}

// AfterApply checks the ends, once Kong knows that none is missing.
func (e linkEnds) AfterApply() error {
	link := e.link()
	return link.Check()
}

// link has no password.
func (e linkEnds) link() client.Link {
	return client.Link{From: string(e.From), To: string(e.To), Remote: e.Remote.String()}
}

func (e linkEnds) String() string {
	if len(e.Remote.servers) == 0 {
		return fmt.Sprintf("from %q to %q", e.From, e.To)
	}
	return fmt.Sprintf("from %q to %q at %s", e.From, e.To, e.Remote)
}

func (e linkEnds) areThoseOf(l client.LinkInfo) bool {
	servers, _ := dial.Parse(l.Remote) // of which a link within the broker has none
	return l.From == string(e.From) && l.To == string(e.To) && dial.Name(servers) == dial.Name(e.Remote.servers)
}

// find returns a zero link if the user has none with these ends. The broker says why, once it is asked to change it.
func (e linkEnds) find(ctx context.Context, conn *client.Conn) (client.LinkInfo, error) {
	links, err := conn.Links(ctx)
	if i := slices.IndexFunc(links, e.areThoseOf); i >= 0 {
		return links[i], err
	}
	return client.LinkInfo{}, err
}

// remoteURL is a --remote flag. It has no servers if it is not given.
type remoteURL struct{ servers []dial.Server }

func (u *remoteURL) Decode(ctx *kong.DecodeContext) (err error) {
	u.servers, err = decodeVerbatim(ctx, "URL", dial.Parse)
	return withHint(err, escapeHint(err))
}

func (u remoteURL) hasUser() bool {
	return slices.ContainsFunc(u.servers, func(s dial.Server) bool { return s.User != "" })
}

// String leaves out the passwords.
func (u remoteURL) String() string { return dial.PublicURL(u.servers) }
