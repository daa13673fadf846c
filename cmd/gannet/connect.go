package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

const defaultServer = "localhost:7420"

type brokerFlag struct {
	Server    string         `short:"s" env:"GANNET_URL" placeholder:"URL" help:"The broker: host:port or a gannet:// URL, or several with commas. Default: ${server}."`
	Transport transportFlags `embed:"" group:"TLS and UDP:"`
}

// connectionFlags is what pub and sub need to reach a broker.
type connectionFlags struct {
	Broker     brokerFlag `embed:""`
	PacketSize byteSize   `default:"${packet_size}" help:"Split larger messages into packets of this size, 1 to ${max_packet_size} bytes."`
}

func connectionDefaults() kong.Vars {
	return kong.Vars{
		"server":          defaultServer,
		"outage":          defaultOutage.String(),
		"packet_size":     strconv.Itoa(codec.DefaultPacketBytes),
		"max_packet_size": strconv.Itoa(codec.MaxPacketBytes),
	}
}

// AfterApply is called by Kong.
func (f *brokerFlag) AfterApply(command *kong.Context) error { return checkTLSFlags(command, f.Server) }

func (f connectionFlags) connect(options ...client.ConnectOption) (*client.Conn, error) {
	return f.Broker.connect(append(options, client.PacketSize(int(f.PacketSize)))...)
}

func (f brokerFlag) connect(options ...client.ConnectOption) (*client.Conn, error) {
	transport, err := f.Transport.options(f.Server)
	if err != nil {
		return nil, err
	}
	conn, err := client.Connect(context.Background(), cmp.Or(f.Server, defaultServer), append(options, transport...)...)
	return conn, withHint(err)
}

// administer runs a command on a connection that fails if the broker goes away.
func (f brokerFlag) administer(run func(context.Context, *client.Conn) error) error {
	conn, err := f.connect(client.Name("gannet admin"), client.NoReconnect())
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // every request has had its answer
	return run(context.Background(), conn)
}

// withHint says what to do about a failure to connect, where the error does not.
func withHint(err error) error {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, unknownHost := errors.AsType[*net.DNSError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%w; name the broker's authority with --tls-ca", err)
	case !errors.Is(err, client.ErrNoBroker):
	case strings.Contains(err.Error(), "tls: certificate required"): // an alert, which has no public type
		return fmt.Errorf("%w; give --client-cert and --client-key, from an authority that the broker trusts", err)
	case unknownHost || errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%w; start one with 'gannet serve', or name another with -s", err)
	}
	return err
}
