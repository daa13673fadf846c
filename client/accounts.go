package client

import (
	"cmp"
	"context"

	"github.com/gannetmq/gannet/codec"
)

type (
	// User describes an account.
	User = codec.User
	// Rules says what a user may read, or write.
	Rules = codec.Rules
	// Limits is what a user or a namespace may use, or does use.
	Limits = codec.Limits
	// UserInfo is the state of an account.
	UserInfo = codec.UserInfo
	// Namespace is a group and a product.
	Namespace = codec.Namespace
	// NamespaceInfo is the state of a namespace.
	NamespaceInfo = codec.NamespaceInfo
)

// Namespace returns the namespace of the Conn's first URL.
func (c *Conn) Namespace() Namespace {
	return Namespace{Group: c.servers.given[0].Group, Product: c.servers.given[0].Product}
}

// AddUser makes a user. The first is an administrator, and puts an end to all
// anonymous connections, this one too. Like the other methods for accounts, it is
// for administrators, and its change is in force everywhere when it returns.
func (c *Conn) AddUser(ctx context.Context, user User, password string) error {
	return c.putUser(ctx, codec.AddUser, user, password)
}

// SetUser replaces all of a user, but for its password if that is "". It returns
// ErrConflict if the user has changed since a Revision other than 0.
func (c *Conn) SetUser(ctx context.Context, user User, password string) error {
	return c.putUser(ctx, codec.SetUser, user, password)
}

func (c *Conn) putUser(ctx context.Context, operation codec.Operation, user User, password string) error {
	_, err := c.ask(ctx, codec.Admin{Operation: operation, User: user, Password: []byte(password)}, cmp.Or(user.Check(), codec.CheckPassword(password)))
	return err
}

// RemoveUser removes a user with its durable subscriptions and MQTT sessions, and ends its connections.
func (c *Conn) RemoveUser(ctx context.Context, name string) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.RemoveUser, User: User{Name: name}}, codec.CheckUserName(name))
	return err
}

// User describes a user. Any user may ask about itself.
func (c *Conn) User(ctx context.Context, name string) (UserInfo, error) {
	item, err := c.askOne(ctx, codec.Admin{Operation: codec.DescribeUser, User: User{Name: name}}, codec.CheckUserName(name))
	return *cmp.Or(item.User, &UserInfo{}), err
}

// Users lists the users by name. While there are none, it lists the anonymous one.
func (c *Conn) Users(ctx context.Context) ([]UserInfo, error) {
	return list(ctx, c, codec.ListUsers, func(i codec.Item) *UserInfo { return i.User }, func(u *UserInfo) string { return u.Name })
}

// Namespaces lists by name those that have limits or connections, or owe messages.
func (c *Conn) Namespaces(ctx context.Context) ([]NamespaceInfo, error) {
	return list(ctx, c, codec.ListNamespaces, func(i codec.Item) *NamespaceInfo { return i.Namespace }, func(n *NamespaceInfo) string { return n.Namespace.String() })
}

// SetNamespace replaces the limits of a namespace.
func (c *Conn) SetNamespace(ctx context.Context, namespace Namespace, limits Limits) error {
	_, err := c.ask(ctx, codec.Admin{Operation: codec.SetNamespace, Namespace: namespace, Limits: limits}, cmp.Or(namespace.Check(), limits.Check()))
	return err
}
