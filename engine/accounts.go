package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/auth"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/cluster"
	"github.com/gannetmq/gannet/wal"
)

// Accounts manages users and namespaces, as an administrator's client.Conn does. A
// change is on disk, and in force on all connections, when its method returns.
type Accounts struct {
	catalog *catalog.Catalog
	gate    *auth.Gate
	broker  *Broker // nil if none runs
	// The copy that serves a connection's request has it.
	requester requester
}

// OpenAccounts opens those of a data directory, which it makes if need be. No
// broker can use the directory until Close.
func OpenAccounts(dir string) (*Accounts, error) {
	if dir == "" {
		return nil, errors.New("the data directory's name is empty")
	}
	if cluster.IsNode(dir) {
		return nil, fmt.Errorf("%s is a node's, whose users are those of its whole cluster: ask a node that runs instead", dir)
	}
	c, err := catalog.Open(dir, slog.New(slog.DiscardHandler))
	if errors.Is(err, wal.ErrLocked) {
		err = fmt.Errorf("%s is %w: if that is a broker, ask it instead, or stop it first", dir, wal.ErrLocked)
	}
	if err != nil {
		return nil, err
	}
	return &Accounts{catalog: c, gate: auth.NewGate(1)}, nil
}

// Close ends OpenAccounts. A broker closes its own.
func (a *Accounts) Close() error {
	if a.broker != nil {
		return nil
	}
	return a.catalog.Close()
}

// Accounts returns the broker's accounts.
func (b *Broker) Accounts() *Accounts { return b.accounts }

func (b *Broker) openAccounts() error {
	c, err := catalog.Open(b.config.Store.Dir, b.config.Logger)
	if err != nil {
		return err
	}
	if err := b.checkExposure(c.HasUsers()); err != nil {
		return errors.Join(err, c.Close())
	}
	b.adoptCatalog(c)
	return nil
}

func (b *Broker) adoptCatalog(c *catalog.Catalog) {
	b.accounts = &Accounts{catalog: c, gate: auth.NewGate(spareCores(b.config)), broker: b}
	b.topics.open(b)
}

// checkExposure refuses ports through which strangers would get in.
func (b *Broker) checkExposure(hasUsers bool) error {
	switch {
	case hasUsers:
	case b.web.isExposed():
		return fmt.Errorf("cannot listen on %s: %w", b.config.HTTP.Listen, errHTTPNeedsUsers)
	case !b.onLoopback && !b.config.AllowAnonymous:
		return fmt.Errorf("cannot listen on %s: %w", b.ports.exposed(), ErrNotLoopback)
	}
	return nil
}

// AddUser makes a user. The first is an administrator, inherits the durable
// subscriptions so far, and puts an end to anonymous clients.
func (a *Accounts) AddUser(ctx context.Context, user codec.User, password string) error {
	return a.putUser(ctx, catalog.AddUser, user, password)
}

// SetUser replaces all of a user, but for its password if that is "".
func (a *Accounts) SetUser(ctx context.Context, user codec.User, password string) error {
	return a.putUser(ctx, catalog.SetUser, user, password)
}

func (a *Accounts) putUser(ctx context.Context, put func(codec.User, string) catalog.Request, user codec.User, password string) error {
	hash, err := "", codec.CheckPassword(password)
	if err == nil && password != "" {
		hash, err = a.gate.Hash(ctx, password)
	}
	if err != nil {
		return err
	}
	return a.change(ctx, put(user, hash))
}

func (a *Accounts) change(ctx context.Context, request catalog.Request) error {
	if a.broker == nil {
		return a.catalog.Make(request)
	}
	return a.broker.change(ctx, a.requester.conn, request.If(a.requester.checkAdmin))
}

// RemoveUser removes a user with its durable subscriptions and MQTT sessions, and ends its connections.
// Its links stay, but take nothing new. A later user of the same name has nothing of this one's.
func (a *Accounts) RemoveUser(ctx context.Context, name string) error {
	return a.change(ctx, catalog.RemoveUser(name))
}

// User describes a user.
func (a *Accounts) User(_ context.Context, name string) (codec.UserInfo, error) {
	account := a.catalog.Account(name)
	if account == nil {
		return codec.UserInfo{}, catalog.NotFound(name)
	}
	info := account.Info()
	a.withStore(func(c storage) { info.Usage.StoredBytes = c.OwedByUser(account.StoredName()) })
	return info, nil
}

// Users lists the users by name. While there are none, it lists the anonymous one.
func (a *Accounts) Users(ctx context.Context) (all []codec.UserInfo, _ error) {
	for _, name := range slices.Sorted(slices.Values(a.catalog.Names())) {
		if info, err := a.User(ctx, name); err == nil { // it may have just been removed
			all = append(all, info)
		}
	}
	return all, nil
}

// SetNamespace replaces the limits of a namespace. What is beyond them already stays.
func (a *Accounts) SetNamespace(ctx context.Context, namespace codec.Namespace, limits codec.Limits) error {
	return a.change(ctx, catalog.SetNamespace(namespace, limits))
}

// Namespaces lists by name those that have limits or connections, or owe messages.
func (a *Accounts) Namespaces(context.Context) ([]codec.NamespaceInfo, error) {
	all := a.namespaces()
	slices.SortFunc(all, func(a, b codec.NamespaceInfo) int { return strings.Compare(a.Namespace.String(), b.Namespace.String()) })
	return all, nil
}

func (a *Accounts) namespaces() []codec.NamespaceInfo {
	var owed map[codec.Namespace]int64
	a.withStore(func(c storage) { owed = c.OwedByNamespace() })
	all := a.catalog.Namespaces()
	for i := range all {
		all[i].Usage.StoredBytes = owed[all[i].Namespace]
		delete(owed, all[i].Namespace)
	}
	for namespace, bytes := range owed {
		all = append(all, codec.NamespaceInfo{Namespace: namespace, Usage: codec.Limits{StoredBytes: bytes}})
	}
	return all
}

func (a *Accounts) withStore(f func(storage)) {
	if a.broker != nil {
		a.broker.withStore(f)
	}
}
