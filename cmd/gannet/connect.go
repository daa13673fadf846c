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

// connectionFlags is what pub and sub need to reach a broker.
type connectionFlags struct {
	Server     string   `short:"s" env:"GANNET_URL" placeholder:"URL" help:"The broker: host:port or a gannet:// URL, or several with commas. Default: ${server}."`
	PacketSize byteSize `default:"${packet_size}" help:"Split larger messages into packets of this size, 1 to ${max_packet_size} bytes."`
}

func connectionDefaults() kong.Vars {
	return kong.Vars{
		"server":          defaultServer,
		"packet_size":     strconv.Itoa(codec.DefaultPacketBytes),
		"max_packet_size": strconv.Itoa(codec.MaxPacketBytes),
	}
}

func (f connectionFlags) connect(options ...client.ConnectOption) (*client.Conn, error) {
	options = append(options, client.PacketSize(int(f.PacketSize)))
	conn, err := client.Connect(context.Background(), cmp.Or(f.Server, defaultServer), options...)
	return conn, withServeHint(err)
}

// withServeHint says what to do if err means that no broker answered.
func withServeHint(err error) error {
	if _, answered := errors.AsType[*codec.Error](err); errors.Is(err, client.ErrNoBroker) && !answered {
		return fmt.Errorf("%w; start one with 'gannet serve', or name another with -s", err)
	}
	return err
}
