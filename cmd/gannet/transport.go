package main

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
)

const (
	tlsScheme = "gannet+tls://"
	udpScheme = "gannet+udp://"
)

// transportFlags is for the URLs gannet+tls:// and gannet+udp://.
type transportFlags struct {
	TLSCA      string `name:"tls-ca" env:"GANNET_TLS_CA" placeholder:"FILE" help:"Trust these PEM certificates in place of the system's."`
	ClientCert string `env:"GANNET_CLIENT_CERT" placeholder:"FILE" help:"Present this PEM certificate to the broker."`
	ClientKey  string `env:"GANNET_CLIENT_KEY" placeholder:"FILE" help:"Its private key, unless that is in the same file."`

	DatagramSize byteSize `default:"${datagram_size}" help:"The largest UDP datagram, 512 to 8952 bytes."`
}

func usesTLS(url string) bool { return strings.Contains(strings.ToLower(url), tlsScheme) }

// checkTLSFlags refuses those that would go unused: whoever gives one does not mean to send a password in the clear.
func checkTLSFlags(command *kong.Context, url string) error {
	for _, flag := range []string{"tls-ca", "client-cert", "client-key"} {
		if isGiven(command, flag) && !usesTLS(url) {
			return fmt.Errorf("--%s is for a URL that begins with %s", flag, tlsScheme)
		}
	}
	return nil
}

func (f transportFlags) options(url string) ([]client.ConnectOption, error) {
	options := []client.ConnectOption{client.DatagramSize(int(f.DatagramSize))}
	if !usesTLS(url) {
		return options, nil
	}
	config, err := f.tlsConfig()
	return append(options, client.TLS(config)), err
}

func (f transportFlags) tlsConfig() (*tls.Config, error) {
	config := new(tls.Config)
	if f.TLSCA != "" {
		text, err := os.ReadFile(f.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(decodeText(text)) {
			return nil, fmt.Errorf("--tls-ca: %s holds no certificate in PEM form", f.TLSCA)
		}
	}
	switch {
	case f.ClientCert != "":
		certificate, err := readKeyPair(f.ClientCert, cmp.Or(f.ClientKey, f.ClientCert))
		if err != nil {
			return nil, fmt.Errorf("--client-cert %s, with the key in %s: %w", f.ClientCert, cmp.Or(f.ClientKey, "the same file, as there is no --client-key"), err)
		}
		config.Certificates = []tls.Certificate{certificate}
	case f.ClientKey != "":
		return nil, errors.New("--client-key needs --client-cert")
	}
	return config, nil
}

func readKeyPair(certPath, keyPath string) (tls.Certificate, error) {
	cert, certErr := os.ReadFile(certPath)
	key, keyErr := os.ReadFile(keyPath)
	if err := cmp.Or(certErr, keyErr, refusePassphrase(keyPath)); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(decodeText(cert), decodeText(key))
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
