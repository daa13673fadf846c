// Package admin serves the HTTP API and the console. It is a client of the broker
// that it runs in, so each operation and each rule exists only there.
package admin

import (
	"context"
	"net/netip"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// Broker is what the server needs beyond a client's connection. Any goroutine may call it.
type Broker interface {
	// LogIn checks a password, as slowly as for any client. While there are no users it takes only an empty user and password.
	// Its errors have codec.CodeLogin or codec.CodeLoginBusy.
	LogIn(ctx context.Context, peer netip.AddrPort, user, password string) (Login, error)
	HasUsers() bool
	// Alive returns once each event loop has taken a turn.
	Alive()
	// Ready returns why the broker takes no messages, or no persistent ones, or nil.
	Ready() error
}

// Login is a user who has proved who it is. Two are equal if they are for the same user, credentials and peer address.
type Login interface {
	User() string
	// Role is as of now. It fails once the user has been removed, or its password changed.
	Role() (Role, error)
	// Namespaces is where a member may connect, as of now. The caller leaves it unchanged.
	Namespaces() []codec.Namespace
	// Connect returns a connection of the user's, which counts towards no limit on connections, is in no list, and does not reconnect.
	Connect(ctx context.Context, namespace codec.Namespace, options ...client.ConnectOption) (*client.Conn, error)
}

// Role is what a user may do beyond its rules.
type Role string

// The roles.
const (
	Administrator Role = "administrator"
	Viewer        Role = "viewer"
	Member        Role = "member"
)
