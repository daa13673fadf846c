package engine

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/engine/licence"
	"github.com/gannetmq/gannet/internal/textfile"
)

// TLSConfig names PEM files. With a certificate, the broker requires TLS 1.2 or later on its TCP port.
type TLSConfig struct {
	// CertFile holds the broker's certificate, and after it any that lead to an authority.
	CertFile, KeyFile string
	// ClientCAFile, if set, holds authorities. Each TLS client must show a certificate from one.
	ClientCAFile string
	// ClientCertOptional takes those that show none too, such as browsers.
	ClientCertOptional bool
	// Optional takes plain TCP too, on the same port.
	Optional bool
}

func (c TLSConfig) required() bool { return c.CertFile != "" && !c.Optional }

// trust is what has been read from the files that a Config names.
type trust struct {
	config   *Config
	tls      *tls.Config // nil without TLS
	nodeTLS  *tls.Config // likewise, between nodes, and after a Reload
	licences licence.Set
}

// load checks a config that has its defaults, and reads its files.
func (c Config) load() (*trust, error) {
	t, err := c.loadReloadable()
	if err == nil {
		t.nodeTLS, err = c.Cluster.loadTLS()
	}
	return t, err
}

// loadReloadable leaves out the cluster's certificates, which a node reads only when it starts.
func (c Config) loadReloadable() (t *trust, err error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if _, err := c.addresses(); err != nil {
		return nil, err
	}
	if _, err := c.httpAddress(); err != nil {
		return nil, err
	}
	t = &trust{config: &c}
	if t.tls, err = c.TLS.load(); err != nil {
		return nil, err
	}
	t.licences, err = licence.Load(c.Licences.KeyFile, c.Licences.Files)
	return t, err
}

func (c TLSConfig) load() (*tls.Config, error) {
	if c == (TLSConfig{}) {
		return nil, nil
	}
	if c.CertFile == "" || c.KeyFile == "" {
		return nil, errors.New("TLS needs both a certificate and its key")
	}
	chain, err := textfile.ReadPEM(c.CertFile)
	key, keyErr := textfile.ReadPEM(c.KeyFile)
	if err := errors.Join(err, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", c.CertFile, c.KeyFile, err)
	}
	// A resumed session would outlive a change of authorities. Records are as large as what there is to send.
	config := &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true}
	if c.ClientCAFile == "" {
		return config, nil
	}
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if c.ClientCertOptional {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	authorities, err := textfile.ReadPEM(c.ClientCAFile)
	if err == nil && !config.ClientCAs.AppendCertsFromPEM(authorities) {
		err = fmt.Errorf("%s holds no certificate", c.ClientCAFile)
	}
	return config, err
}

func (b *Broker) adopt(t *trust) {
	b.trust.Store(t)
	log, now := b.config.Logger, time.Now()
	for _, fault := range t.licences.Faults(now) {
		log.Warn("a licence refuses new logins", "error", fault)
	}
	if t.tls != nil {
		if leaf := t.tls.Certificates[0].Leaf; now.After(leaf.NotAfter) || now.Before(leaf.NotBefore) {
			log.Warn("the TLS certificate is not valid now, and clients will refuse it", "from", leaf.NotBefore, "until", leaf.NotAfter)
		}
	}
}

// Reload reads the TLS and licence files again, and puts them in force for new
// connections. It also applies MaxConnections, MaxSubscriptions, OutboxBytes, LagLimit
// and UnfinishedTimeout; the other fields need a restart. Nobody is disconnected.
// After an error nothing has changed.
func (b *Broker) Reload(config Config) error {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	old, wanted := b.trust.Load().config, config.withDefaults()
	next := *old
	next.TLS, next.Licences = wanted.TLS, wanted.Licences
	next.MaxConnections, next.MaxSubscriptions, next.OutboxBytes = wanted.MaxConnections, wanted.MaxSubscriptions, wanted.OutboxBytes
	next.LagLimit, next.UnfinishedTimeout = wanted.LagLimit, wanted.UnfinishedTimeout
	if err := checkReload(old, &next); err != nil {
		return err
	}
	t, err := next.loadReloadable()
	if err != nil {
		return err
	}
	b.adopt(t)
	b.onEachLoop(func(l *loop) { l.config = t.config })
	return nil
}

// checkReload refuses what a file that was cut short could ask for.
func checkReload(old, next *Config) error {
	var what string
	switch {
	case old.TLS.CertFile != "" && next.TLS.CertFile == "", old.TLS.required() && !next.TLS.required():
		what = "turning TLS off, or making it optional,"
	case old.TLS.ClientCAFile != "" && (next.TLS.ClientCAFile == "" || next.TLS.ClientCertOptional && !old.TLS.ClientCertOptional):
		what = "turning client certificates off, or making them optional,"
	case len(old.Licences.Files) > 0 && len(next.Licences.Files) == 0:
		what = "turning licence control off"
	case old.takesUDP() && !next.takesUDP():
		what = "requiring TLS while UDP is on"
	default:
		return nil
	}
	return fmt.Errorf("%s needs a restart", what)
}
