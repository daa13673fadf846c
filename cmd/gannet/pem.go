package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/internal/textfile"
)

// pemFile is a flag and its value, which is "" if it is not given.
type pemFile struct{ flag, path string }

// pemFiles is what a TLS client may be given. The key may be in the certificate's file.
type pemFiles struct{ ca, cert, key pemFile }

// read returns their text, for a link, and what it parses to.
func (f pemFiles) read() (text client.LinkTLS, config *tls.Config, err error) {
	config = new(tls.Config)
	if f.ca.path != "" {
		if text.CA, err = readPEM(f.ca.path); err != nil {
			return text, nil, fmt.Errorf("%s: %w", f.ca.flag, err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(text.CA)) {
			return text, nil, fmt.Errorf("%s: %s holds no certificate in PEM form", f.ca.flag, f.ca.path)
		}
	}
	switch {
	case f.cert.path != "":
		pair, err := readKeyPair(f.cert.path, cmp.Or(f.key.path, f.cert.path))
		if err != nil {
			return text, nil, fmt.Errorf("%s %s, with the key in %s: %w", f.cert.flag, f.cert.path, cmp.Or(f.key.path, "the same file, as there is no "+f.key.flag), err)
		}
		text.Cert, text.Key, config.Certificates = pair.cert, pair.key, []tls.Certificate{pair.Certificate}
	case f.key.path != "":
		return text, nil, fmt.Errorf("%s needs %s", f.key.flag, f.cert.flag)
	}
	return text, config, nil
}

// keyPair is a certificate and its key, with their text.
type keyPair struct {
	tls.Certificate
	cert, key string
}

func readKeyPair(certPath, keyPath string) (keyPair, error) {
	cert, certErr := readPEM(certPath)
	key, keyErr := readPEM(keyPath)
	parsed, err := tls.X509KeyPair([]byte(cert), []byte(key))
	return keyPair{parsed, cert, key}, cmp.Or(certErr, refusePassphrase(keyPath), keyErr, err)
}

func readPEM(path string) (string, error) {
	text, err := textfile.ReadPEM(path)
	return string(text), err
}

// refusePassphrase names what the standard library only fails to parse. A file that
// cannot be read is left to whoever needs the key.
func refusePassphrase(keyPath string) error {
	key, _ := os.ReadFile(keyPath)
	if bytes.Contains(key, []byte("BEGIN ENCRYPTED ")) || bytes.Contains(key, []byte("Proc-Type: 4,ENCRYPTED")) {
		return fmt.Errorf("%s has a passphrase; 'openssl pkey -in %[1]s' prints the key without it", keyPath)
	}
	return nil
}
