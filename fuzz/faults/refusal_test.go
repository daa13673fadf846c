//go:build system

package faults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestSecondBrokerOnTheSameDirectoryOrPortIsRefused(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	s := newSite(t, filepath.Join(home, "first")).start()
	s.register("orders")
	c, orders := s.connect(), newFeed("orders.new", kib)
	orders.publish(t, c, 100)

	s.freeze() // so that any change is the newcomer's
	checkRefuses(t, home, serveArgs("127.0.0.1:0", s.dir), s.dir, "in use")
	checkRefuses(t, home, serveArgs(s.address, filepath.Join(home, "second")), s.address, "in use")
	checkRefuses(t, home, serveArgs(s.address, s.dir), "in use")
	checkRefuses(t, home, []string{"store", "check", "--data", s.dir}, s.dir, "in use")
	checkRefuses(t, home, []string{"store", "repair", "--data", s.dir, "--yes"}, s.dir, "in use")
	s.thaw()

	orders.publish(t, c, 100)
	s.kill()
	orders.check(t, 0, s.start().drain("orders").of(orders))
}

func TestWrongKeyIsRefused(t *testing.T) {
	t.Parallel()
	keyFile := func(digit string) string {
		path := filepath.Join(t.TempDir(), "keys")
		rig.Check(t, os.WriteFile(path, []byte(strings.Repeat(digit, 64)+"\n"), 0o600))
		return path
	}
	right, wrong := keyFile("a"), keyFile("b")
	// After a kill only the log knows of the key, and after a stop a checkpoint does.
	for name, end := range map[string]func(*site){"after a kill": (*site).kill, "after a stop": (*site).stop} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, t.TempDir(), "--key-file", right).start()
			s.register("orders")
			orders := newFeed("orders.new", kib)
			orders.publish(t, s.connect(), 100)
			end(s)

			checkRefuses(t, s.dir, serveArgs(s.address, s.dir, "--key-file", wrong), " key")
			checkRefuses(t, s.dir, serveArgs(s.address, s.dir), " key")
			// A repair must not take what it cannot decrypt for damage.
			checkRefuses(t, s.dir, []string{"store", "repair", "--data", s.dir, "--key-file", wrong, "--yes"}, " key")
			orders.check(t, 0, s.start().drain("orders").of(orders))
		})
	}
}
