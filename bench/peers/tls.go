package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
	"github.com/nats-io/nats.go"
)

func overTLS(load bench.Scenario) trial {
	return func(ctx context.Context, l *lab, s *server) (_ figures, err error) {
		if l.credentials == nil {
			if l.credentials, err = newCredentials(); err != nil {
				return nil, err
			}
		}
		if s.tls, err = l.credentials.save(s.dir); err != nil {
			return nil, err
		}
		s.stop()
		if err := s.start(ctx, s.name); err != nil {
			return nil, err
		}
		driver := l.credentials.driver(s)
		scored, err := l.measure(ctx, s, driver, load)
		if err != nil {
			return nil, err
		}
		return l.addAllocations(ctx, s, driver, load, scored)
	}
}

// credentials is the one certificate of all brokers, and holds them to one cipher.
type credentials struct {
	certificate, key []byte        // in PEM
	cipher           atomic.Uint32 // that of the first connection
}

func newCredentials() (*credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(loopback)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	keyBytes, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return &credentials{
		certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}),
	}, errors.Join(err, keyErr)
}

func (c *credentials) save(dir string) (engine.TLSConfig, error) {
	files := engine.TLSConfig{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	return files, errors.Join(os.WriteFile(files.CertFile, c.certificate, 0o600), os.WriteFile(files.KeyFile, c.key, 0o600))
}

func (c *credentials) driver(s *server) bench.Driver {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS13, VerifyConnection: c.checkCipher}
	config.RootCAs.AppendCertsFromPEM(c.certificate)
	if s.name == gannetName {
		return bench.Gannet{URL: "gannet+tls://" + s.address, Options: []client.ConnectOption{client.TLS(config)}}
	}
	return natsDriver{s.address, []nats.Option{nats.Secure(config)}}
}

func (c *credentials) checkCipher(state tls.ConnectionState) error {
	c.cipher.CompareAndSwap(0, uint32(state.CipherSuite))
	if first := uint16(c.cipher.Load()); state.CipherSuite != first {
		return fmt.Errorf("the cipher is %s, and was %s before", tls.CipherSuiteName(state.CipherSuite), tls.CipherSuiteName(first))
	}
	return nil
}

// describe is a line of the setting.
func (c *credentials) describe() string {
	return fmt.Sprintf("- TLS: version 1.3, with one P-256 certificate and %s for all brokers\n", tls.CipherSuiteName(uint16(c.cipher.Load())))
}
