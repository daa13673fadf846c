package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// withHint adds what to do about an error, if there is anything to say.
func withHint(err error, hint string) error {
	if hint == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, hint)
}

// hints says what to do about each kind of refusal by a broker.
type hints map[codec.Code]string

var (
	topicHints = hints{
		client.ErrConflict: "'gannet topic set' changes it",
		client.ErrNotFound: "'gannet topic list' shows them",
		client.ErrInUse:    "let them be delivered, or remove them with --purge",
	}
	linkHints = hints{
		client.ErrConflict: "'gannet link set' changes it",
		client.ErrNotFound: "'gannet link list' shows them, and one to another broker needs its --remote",
	}
	nodeHints = hints{
		client.ErrNotFound:    "'gannet cluster status' shows them",
		client.ErrUnsupported: "'gannet serve --cluster ADDR' makes it the first node of one",
	}
	connectionHints   = hints{client.ErrNotFound: "'gannet connection list' shows them"}
	subscriptionHints = hints{client.ErrRetriesExhausted: "raise --retry-count, or give -1 for no limit"}
)

func (h hints) addTo(err error) error {
	code, _ := errors.AsType[codec.Code](err)
	return withHint(err, h[code])
}

func listenerHint(err error, subject string) string {
	if errors.Is(err, client.ErrNoListener) && !strings.HasPrefix(subject, codec.PrivatePrefix) {
		return "start a listener at this broker or in its cluster first, as with 'gannet reply': requests do not cross a link to another"
	}
	return ""
}

// hint says what to do about a failure to connect, where the error does not.
func (f brokerFlag) hint(err error) string {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	refused := errors.Is(err, syscall.ECONNREFUSED)
	switch {
	case errors.Is(err, client.ErrInvalidURL) && strings.Contains(f.Server, "@"):
		return escapeHint(err)
	case errors.Is(err, client.ErrLogin):
		return f.loginHint()
	case unverified:
		return f.Transport.brokerCertificateHint(err)
	case refused && strings.Contains(strings.ToLower(f.Server), udpScheme):
		return "either no broker runs there, or its UDP is off, as it is by default where TLS is required"
	case refused || unknownHost:
		return "start one with 'gannet serve', or name another with -s"
	case errors.Is(err, client.ErrNoBroker):
		return f.Transport.alertHint(err)
	}
	return ""
}

func escapeHint(err error) string {
	if errors.Is(err, client.ErrInvalidURL) && strings.Contains(err.Error(), "%XX") {
		return "in a password, write / as %2F, # as %23, ? as %3F, % as %25, a space as %20, and so on"
	}
	return ""
}

var (
	passwordInURL = regexp.MustCompile(`:[^/]+@`)
	escapeInLogin = regexp.MustCompile(`%[[:xdigit:]]{2}[^/]*@`)
)

func (f brokerFlag) loginHint() string {
	switch {
	case escapeInLogin.MatchString(f.Server):
		return "if the password itself has a %, write that as %25"
	case passwordInURL.MatchString(f.Server):
	case f.Transport.ClientCert != "" && usesTLS(f.Server):
		return "a certificate alone logs in only the user of its common name, if that was made with --certificate"
	case strings.Contains(f.Server, "@"):
		return "the URL has no password: write gannet://user:password@host"
	}
	return ""
}

// offlineHint is for an anonymous client that may not manage users, which no login would mend.
func (f brokerFlag) offlineHint(err error) string {
	if errors.Is(err, client.ErrForbidden) && !strings.Contains(f.Server, "@") && f.Transport.ClientCert == "" {
		return "stop the broker, and give --data DIR"
	}
	return ""
}

func (f transportFlags) brokerCertificateHint(err error) string {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	wrongHost, isWrongHost := errors.AsType[x509.HostnameError](err)
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case untrusted && f.TLSCA == "":
		return "name the broker's authority with --tls-ca"
	case untrusted:
		return "either --tls-ca is another authority, or the broker's --tls-cert lacks the certificates that lead to it"
	case isWrongHost:
		kind := "DNS"
		if net.ParseIP(wrongHost.Host) != nil {
			kind = "IP"
		}
		return fmt.Sprintf("use a name that the broker's certificate has, or give it one with subjectAltName=%s:%s", kind, wrongHost.Host)
	case isInvalid && invalid.Reason == x509.Expired:
		return "renew the broker's certificate, or check this machine's clock"
	}
	return ""
}

// alertHint explains a broker's refusal of the client's certificate. Alerts have no public type.
func (f transportFlags) alertHint(err error) string {
	switch _, alert, _ := strings.Cut(err.Error(), "remote error: tls: "); {
	case !strings.Contains(alert, "certificate"):
		return ""
	case f.ClientCert == "":
		return "give --client-cert and --client-key, from an authority that the broker trusts"
	}
	return fmt.Sprintf("the broker does not take %s: give --client-cert one that is valid now, for clients, and from an authority that it trusts", f.ClientCert)
}
