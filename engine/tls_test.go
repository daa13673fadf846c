package engine_test

import (
	"bytes"
	"crypto/tls"
	"os"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func startTLS(t *testing.T, config engine.TLSConfig) *engine.Broker {
	t.Helper()
	rig.OwnTransport(t)
	return rig.Broker(t, engine.Config{TLS: config})
}

func dial(t *testing.T, url string, options ...client.ConnectOption) (*client.Conn, error) {
	c, err := client.Connect(rig.Context(t), url, append(options, client.NoReconnect())...)
	if err == nil {
		t.Cleanup(func() { _ = c.Close() })
	}
	return c, err
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func TestEachMismatchOfTLSIsNamed(t *testing.T) {
	ca := rig.NewAuthority(t)
	trusting := client.TLS(ca.Client(""))
	strict, plain := startTLS(t, ca.Broker()).Addr(), startTLS(t, engine.TLSConfig{}).Addr()
	wantRefusal(t, errorOf(dial(t, strict)), client.ErrNeedsTLS, "gannet+tls://")
	wantText(t, errorOf(dial(t, "gannet+tls://"+plain, trusting)), "does not answer in TLS")
	wantText(t, errorOf(dial(t, "gannet+tls://"+strict)), "unknown authority")
	wantError(t, "settings that would not be used", errorOf(dial(t, plain, trusting)), client.ErrInvalidURL)
	old := ca.Client("")
	old.MinVersion, old.MaxVersion = tls.VersionTLS10, tls.VersionTLS11
	wantText(t, errorOf(dial(t, "gannet+tls://"+strict, client.TLS(old))), "protocol version")
}

func TestTLSAndPlainClientsCanShareAPort(t *testing.T) {
	ca := rig.NewAuthority(t)
	config := ca.Broker()
	config.Optional = true
	b, ctx := startTLS(t, config), rig.Context(t)
	// This name makes a HELLO frame that begins as a TLS record does.
	plain, err := dial(t, "gannet://"+b.Addr()+"/"+strings.Repeat("g", 255)+"/"+strings.Repeat("p", 255), client.Name(strings.Repeat("n", 244)))
	rig.Check(t, err)
	in := rig.Subscribe(t, plain, "a")
	for n, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		settings := ca.Client("")
		settings.MaxVersion = version
		c, err := dial(t, "gannet+tls://"+b.Addr()+"/"+plain.Namespace().String(), client.TLS(settings))
		rig.Check(t, err)
		rig.Check(t, c.Publish(ctx, "a", rig.Numbered(n, 3<<20), client.Confirm()))
		if !bytes.Equal(in.Await(n + 1)[n].Data, rig.Numbered(n, 3<<20)) {
			t.Error("the payload has changed")
		}
	}
}

func TestClientCertificates(t *testing.T) {
	ca, stranger, ctx := rig.NewAuthority(t), rig.NewAuthority(t), rig.Context(t)
	config := ca.Broker()
	config.ClientCAFile = ca.File
	b := startTLS(t, config)
	rig.Check(t, b.Accounts().AddUser(ctx, client.User{Name: "root"}, "pw"))
	rig.Check(t, b.Accounts().AddUser(ctx, client.User{Name: "device", Certificate: true}, ""))
	as := func(login string, settings *tls.Config) (*client.Conn, error) {
		return dial(t, "gannet+tls://"+login+b.Addr(), client.TLS(settings))
	}
	forged := ca.Client("")
	forged.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		return &stranger.Client("device").Certificates[0], nil
	}
	wantText(t, errorOf(as("root:pw@", ca.Client(""))), "certificate required")
	wantText(t, errorOf(as("", forged)), "unknown certificate authority")
	rig.Check(t, errorOf(as("root:pw@", ca.Client("anybody"))))
	wantRefusal(t, errorOf(as("", ca.Client("root"))), client.ErrLogin, `no user "root" who logs in by certificate`)
	wantError(t, "another's certificate", errorOf(as("device@", ca.Client("anybody"))), client.ErrLogin)

	device, err := as("", ca.Client("device"))
	rig.Check(t, err)
	wantRefusal(t, device.Publish(ctx, "a", nil), client.ErrForbidden, `"device"`)
	rig.Check(t, b.Accounts().SetUser(ctx, client.User{Name: "device"}, "pw"))
	<-device.Done()
}

func TestClientCertificatesCanBeOptional(t *testing.T) {
	ca, ctx := rig.NewAuthority(t), rig.Context(t)
	config := ca.Broker()
	config.ClientCAFile, config.ClientCertOptional = ca.File, true
	b := startTLS(t, config)
	rig.Check(t, b.Accounts().AddUser(ctx, client.User{Name: "root"}, "pw"))
	rig.Check(t, b.Accounts().AddUser(ctx, client.User{Name: "device", Certificate: true}, ""))
	rig.Check(t, errorOf(dial(t, "gannet+tls://root:pw@"+b.Addr(), client.TLS(ca.Client("")))))
	rig.Check(t, errorOf(dial(t, "gannet+tls://"+b.Addr(), client.TLS(ca.Client("device")))))
	wantError(t, "with neither", errorOf(dial(t, "gannet+tls://device@"+b.Addr(), client.TLS(ca.Client("")))), client.ErrLogin)

	config.ClientCertOptional = false
	rig.Check(t, b.Reload(engine.Config{TLS: config}))
	wantText(t, errorOf(dial(t, "gannet+tls://root:pw@"+b.Addr(), client.TLS(ca.Client("")))), "certificate required")
	config.ClientCertOptional = true
	wantText(t, b.Reload(engine.Config{TLS: config}), "needs a restart")
}

// Fault A2.
func TestCertificatesAreReloadedWholeOrNotAtAll(t *testing.T) {
	first, second, ctx := rig.NewAuthority(t), rig.NewAuthority(t), rig.Context(t)
	config, next := engine.Config{TLS: first.Broker()}, second.Broker()
	b := startTLS(t, config.TLS)
	trusting := func(ca *rig.Authority) (*client.Conn, error) {
		return dial(t, "gannet+tls://"+b.Addr(), client.TLS(ca.Client("")))
	}
	early, err := trusting(first)
	rig.Check(t, err)
	read := func(path string) []byte {
		text, err := os.ReadFile(path)
		rig.Check(t, err)
		return text
	}
	oldCert, cert := read(config.TLS.CertFile), read(next.CertFile)
	for name, text := range map[string][]byte{
		"empty": nil, "half": cert[:len(cert)/2], "half a chain": append(oldCert, cert[:len(cert)/2]...), "without its key": cert,
	} {
		rig.Check(t, os.WriteFile(config.TLS.CertFile, text, 0o600))
		wantText(t, b.Reload(config), config.TLS.CertFile)
		if _, err := trusting(first); err != nil {
			t.Fatalf("after a certificate that is %s: %v", name, err)
		}
	}
	wantText(t, b.Reload(engine.Config{}), "turning TLS off")
	rig.Check(t, os.Remove(config.TLS.KeyFile))
	wantError(t, "a missing key", b.Reload(config), os.ErrNotExist)

	rig.Check(t, os.WriteFile(config.TLS.KeyFile, append([]byte("\uFEFF"), bytes.ReplaceAll(read(next.KeyFile), []byte("\n"), []byte("\r\n"))...), 0o600))
	rig.Check(t, os.WriteFile(config.TLS.CertFile, cert, 0o600))
	rig.Check(t, b.Reload(config))
	rig.Check(t, errorOf(trusting(second)))
	wantText(t, errorOf(trusting(first)), "unknown authority")
	rig.Check(t, early.Flush(ctx))
}
