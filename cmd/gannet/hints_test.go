package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestAFailureToConnectSaysWhatToDo(t *testing.T) {
	unverified := func(err error) error { return &tls.CertificateVerificationError{Err: err} }
	withFiles := brokerFlag{Transport: transportFlags{TLSCA: "ca.pem", ClientCert: "bob.pem"}}
	for _, c := range []struct {
		broker brokerFlag
		cause  error
		want   string
	}{
		{brokerFlag{}, unverified(x509.UnknownAuthorityError{}), "name the broker's authority"},
		{withFiles, unverified(x509.UnknownAuthorityError{}), "lacks the certificates that lead to it"},
		{withFiles, unverified(x509.HostnameError{Certificate: new(x509.Certificate), Host: "::1"}), "subjectAltName=IP:::1"},
		{withFiles, unverified(x509.HostnameError{Certificate: new(x509.Certificate), Host: "mq"}), "subjectAltName=DNS:mq"},
		{withFiles, unverified(x509.CertificateInvalidError{Reason: x509.Expired}), "renew the broker's"},
		{withFiles, errors.New("remote error: tls: expired certificate"), "does not take bob.pem"},
		{brokerFlag{}, errors.New("remote error: tls: certificate required"), "give --client-cert and --client-key"},
		{brokerFlag{Server: "gannet+udp://mq"}, syscall.ECONNREFUSED, "its UDP is off"},
		{brokerFlag{Server: "mq"}, syscall.ECONNREFUSED, "gannet serve"},
		{withFiles, context.DeadlineExceeded, ""},
	} {
		hint := c.broker.hint(fmt.Errorf("%w: %w", client.ErrNoBroker, c.cause))
		if !strings.Contains(hint, c.want) || (hint == "") != (c.want == "") {
			t.Errorf("%v: the hint is %q, want %q", c.cause, hint, c.want)
		}
	}
}

func TestOnlyAnAnonymousClientIsSentOffline(t *testing.T) {
	for url, want := range map[string]bool{"mq": true, "gannet://bob:hush@mq": false} {
		if hint := (brokerFlag{Server: url}).offlineHint(client.ErrForbidden); strings.Contains(hint, "--data") != want {
			t.Errorf("%s: the hint is %q", url, hint)
		}
	}
}

func TestACertificateOutsideItsDatesIsAWarning(t *testing.T) {
	const century = 100 * 365 * 24 * time.Hour
	var s settings
	s.TLSCert, s.TLSKey = rig.NewAuthority(t).Issue("broker")
	for shift, warns := range map[time.Duration]bool{-century: true, 0: false, century: true} {
		if err := s.checkCertificateDates(time.Now().Add(shift)); (err != nil) != warns {
			t.Errorf("in %v: %v", shift, err)
		}
	}
}
