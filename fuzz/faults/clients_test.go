//go:build system

package faults

import (
	"crypto/tls"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// connect returns a client that does not hide a broken connection by reconnecting.
func connect(t *testing.T, address string, options ...client.ConnectOption) *client.Conn {
	t.Helper()
	return rig.Connect(t, address, append(options, client.NoReconnect())...)
}

// serveTLS is serve for a broker that requires TLS. It returns what a client needs.
func serveTLS(t *testing.T) (broker *process, url string, trust *tls.Config) {
	t.Helper()
	authority := rig.NewAuthority(t)
	files := authority.Broker()
	broker, address := serve(t, "--tls-cert", files.CertFile, "--tls-key", files.KeyFile)
	return broker, "gannet+tls://" + address, authority.Client("")
}

// publishSpan publishes the numbers from first up to end, and flushes.
func publishSpan(t *testing.T, c *client.Conn, subject string, first, end, size int, options ...client.PublishOption) {
	t.Helper()
	ctx := rig.Context(t)
	for n := first; n < end; n++ {
		rig.Check(t, c.Publish(ctx, subject, rig.Numbered(n, size), options...))
	}
	rig.Check(t, c.Flush(ctx))
}

// checkServes checks that new clients can connect and exchange messages.
func checkServes(t *testing.T, address string) {
	t.Helper()
	const count, size = 100, kib
	publisher, subscriber := connect(t, address), connect(t, address)
	inbox := rig.Subscribe(t, subscriber, "newcomers")
	publishSpan(t, publisher, "newcomers", 0, count, size)
	checkComplete(t, intact(t, inbox.All(), size), count)
	rig.Check(t, publisher.Close())
	rig.Check(t, subscriber.Close())
}

// admits reports whether a new client can connect.
func admits(t *testing.T, address string) bool {
	c, err := client.Connect(t.Context(), address, client.NoReconnect())
	return err == nil && c.Close() == nil
}

// idler is a subscriber that has stopped reading, and counts what it is told it lost.
type idler struct {
	*rig.Inbox
	conn             *client.Conn
	dropped, expired atomic.Uint64
}

func newIdler(t *testing.T, address, pattern string) *idler {
	t.Helper()
	v := new(idler)
	v.conn = connect(t, address, client.OnLoss(func(loss client.Loss) {
		if loss.Reason == client.Expired {
			v.expired.Add(loss.Count)
		} else {
			v.dropped.Add(loss.Count)
		}
	}))
	v.Inbox = rig.Subscribe(t, v.conn, pattern)
	v.Pause()
	return v
}
