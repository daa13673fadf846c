package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

const defaultServer = "localhost:7420"

type brokerFlag struct {
	Server string `short:"s" env:"GANNET_URL" placeholder:"URL" help:"The broker: host:port or a gannet:// URL, or several with commas. Default: ${server}."`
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

func (f connectionFlags) connect(options ...client.ConnectOption) (*client.Conn, error) {
	return f.Broker.connect(append(options, client.PacketSize(int(f.PacketSize)))...)
}

func (f brokerFlag) connect(options ...client.ConnectOption) (*client.Conn, error) {
	conn, err := client.Connect(context.Background(), cmp.Or(f.Server, defaultServer), options...)
	return conn, withServeHint(err)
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

// withServeHint says what to do if err means that no broker answered.
func withServeHint(err error) error {
	if _, answered := errors.AsType[*codec.Error](err); errors.Is(err, client.ErrNoBroker) && !answered {
		return fmt.Errorf("%w; start one with 'gannet serve', or name another with -s", err)
	}
	return err
}
