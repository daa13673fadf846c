package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
)

const (
	tlsScheme = "gannet+tls://"
	udpScheme = "gannet+udp://"
)

var errNeedsTLS = errors.New("is for a URL that begins with " + tlsScheme)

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
			return fmt.Errorf("--%s %w", flag, errNeedsTLS)
		}
	}
	return nil
}

func (f transportFlags) options(url string) ([]client.ConnectOption, error) {
	options := []client.ConnectOption{client.DatagramSize(int(f.DatagramSize))}
	if !usesTLS(url) {
		return options, nil
	}
	_, config, err := pemFiles{
		ca:   pemFile{"--tls-ca", f.TLSCA},
		cert: pemFile{"--client-cert", f.ClientCert},
		key:  pemFile{"--client-key", f.ClientKey},
	}.read()
	return append(options, client.TLS(config)), err
}
