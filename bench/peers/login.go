package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

const (
	password = "for-the-load"
	// The load is on feedSubject, or on many subjects below feedPrefix. All subscribe to
	// feedPattern, which denies cut into, so the broker must look at what it delivers.
	feedPrefix  = "md.eq"
	feedSubject = feedPrefix + ".xnas.AAPL.trades"
	feedPattern = feedPrefix + ".>"
)

// onFeed moves a load to the feed's subjects.
func onFeed(load bench.Scenario) bench.Scenario {
	if load.Prefix, load.Pattern = feedSubject, feedPattern; load.Subjects > 1 {
		load.Prefix = feedPrefix
	}
	return load
}

// guarded compares a broker that has users with the same program without.
func guarded(load bench.Scenario) trial {
	load = onFeed(load)
	return paired(func(ctx context.Context, l *lab, open, s *server) (figures, error) {
		users := &userDriver{address: s.address, count: load.Publishers + load.Subscribers + 1} // one for the churn
		if err := users.register(ctx, s.dataDir()); err != nil {
			return nil, err
		}
		if err := s.start(ctx, gannetName); err != nil {
			return nil, err
		}
		scored, err := l.inTurns(ctx, 4, setup{open, open.driver(), load}, setup{s, users, load})
		if err != nil {
			return nil, err
		}
		return l.addAllocations(ctx, s, users, load, scored[1].beside(scored[0], deliveries, openRate))
	})
}

// userDriver logs each connection in as another user, so that none gains from what
// the broker has worked out for the one before.
type userDriver struct {
	address string
	count   int
	logins  atomic.Int64
}

func userName(n int) string { return fmt.Sprintf("desk%d", n) }

func (d *userDriver) Connect(ctx context.Context, events bench.Events) (bench.Conn, error) {
	name := userName(int(d.logins.Add(1)) % d.count)
	return bench.Gannet{URL: "gannet://" + name + ":" + password + "@" + d.address}.Connect(ctx, events)
}

func (d *userDriver) register(ctx context.Context, dir string) error {
	accounts, err := engine.OpenAccounts(dir)
	if err != nil {
		return err
	}
	err = accounts.AddUser(ctx, codec.User{Name: "admin"}, password) // as the first is an administrator
	for n := 0; n < d.count && err == nil; n++ {
		name := userName(n)
		err = accounts.AddUser(ctx, codec.User{Name: name, Read: rulesOf(name), Write: rulesOf(name)}, password)
	}
	return errors.Join(err, accounts.Close())
}

// rulesOf returns 60 allows and 40 denies. None of the denies matches the load, but
// most share levels with its subjects, and some have a wildcard at each level.
func rulesOf(user string) codec.Rules {
	rules := codec.Rules{
		Allow: []string{feedPattern, "users." + user + ".>", "md.*.status", "ref.>"},
		Deny:  []string{"*.*.*.*.internal", "md.*.*.restricted.>", "md.eq.*.*.halts", "md.eq.xnas.*.depth", "md.eq.xnas.AAPL.audit", "*.admin.>", "users.*.private.>", "ref.clients.>"},
	}
	for _, venue := range []string{"xnys", "xlon", "xpar", "xetr", "xtks", "xhkg", "xasx", "xtse"} {
		for _, form := range []string{"md.fx.%s.>", "md.fut.%s.*.quotes", "md.opt.%s.>", "orders.%s.*.new", "orders.%s.*.cancel", "fills.%s.>", "risk.*.%s"} {
			rules.Allow = append(rules.Allow, fmt.Sprintf(form, venue))
		}
		rules.Deny = append(rules.Deny, "md.eq."+venue+".*.depth", "orders."+venue+".house.>")
	}
	for n := range 16 { // the many subjects have three levels from 0 to 46
		rules.Deny = append(rules.Deny, fmt.Sprintf("md.eq.%d.%d.>", 3*n, 47+n))
	}
	return rules
}
