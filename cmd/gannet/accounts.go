package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

// accounts is the users and namespaces of a running broker, or of a data directory.
type accounts interface {
	AddUser(ctx context.Context, user codec.User, password string) error
	SetUser(ctx context.Context, user codec.User, password string) error
	RemoveUser(ctx context.Context, name string) error
	User(ctx context.Context, name string) (codec.UserInfo, error)
	Users(ctx context.Context) ([]codec.UserInfo, error)
	Namespaces(ctx context.Context) ([]codec.NamespaceInfo, error)
	SetNamespace(ctx context.Context, namespace codec.Namespace, limits codec.Limits) error
}

// accountsFlags says where the accounts are.
type accountsFlags struct {
	Data   dataDir    `placeholder:"DIR" help:"Work on the data directory of a broker that is not running."`
	Broker brokerFlag `embed:""`
}

// AfterApply is called by Kong. GANNET_URL gives way to --data.
func (f *accountsFlags) AfterApply(command *kong.Context) error {
	if f.Data != "" && isGiven(command, "server") {
		return errors.New("give --data or --server, not both")
	}
	return nil
}

// manage runs a command on accounts that exist: a mistyped directory is not made.
func (f *accountsFlags) manage(run func(context.Context, accounts) error) error {
	if f.Data != "" {
		if entries, err := os.ReadDir(string(f.Data)); len(entries) == 0 {
			return fmt.Errorf("%s is no data directory: %w", f.Data, cmp.Or(err, errors.New("it is empty")))
		}
	}
	return f.makeAndManage(run)
}

// makeAndManage makes the data directory if need be.
func (f *accountsFlags) makeAndManage(run func(context.Context, accounts) error) error {
	if f.Data == "" {
		err := f.Broker.administer(func(ctx context.Context, conn *client.Conn) error { return run(ctx, conn) })
		return withHint(err, f.Broker.offlineHint(err))
	}
	stored, err := engine.OpenAccounts(string(f.Data))
	if err != nil {
		return err
	}
	return errors.Join(run(context.Background(), stored), stored.Close())
}

// homeNamespace is that of the URL, or else the default one.
func homeNamespace(a accounts) codec.Namespace {
	if conn, online := a.(*client.Conn); online {
		return conn.Namespace()
	}
	return codec.Namespace{}
}
