package main

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

const (
	defaultServer = "localhost:7420"
	// quietWait is how long a command tries to connect without saying so.
	quietWait = 3 * time.Second
)

type brokerFlag struct {
	Server      string         `short:"s" env:"GANNET_URL" placeholder:"URL" help:"The broker: host:port or a gannet:// URL, or several with commas. Default: ${server}."`
	NoDiscovery bool           `env:"GANNET_NO_DISCOVERY" help:"Reconnect only to those, and not to the other nodes of their cluster."`
	Transport   transportFlags `embed:"" group:"TLS and UDP:"`
}

// connectionFlags is what pub, sub, request and reply need to reach a broker.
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
	if f.NoDiscovery {
		options = append(options, client.NoDiscovery())
	}
	slow := time.AfterFunc(quietWait, func() {
		note("still connecting: the broker is busy with other logins, or does not answer")
	})
	defer slow.Stop()
	conn, err := client.Connect(context.Background(), cmp.Or(f.Server, defaultServer), append(options, transport...)...)
	return conn, withHint(err, f.hint(err))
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
