//go:build system

package faults

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// site is a data directory and an address, at which one broker runs after another.
type site struct {
	*process // the latest broker
	previous *process

	t            *testing.T
	dir, address string
	flags        []string
	gate         *gate // or nil
}

// newSite starts no broker yet.
func newSite(t *testing.T, dir string, flags ...string) *site {
	t.Helper()
	return &site{t: t, dir: dir, address: reserveAddress(t), flags: flags}
}

// reserveAddress returns an address that a broker can listen on, and that the
// kernel gives to nobody else while the broker is down.
func reserveAddress(t *testing.T) string {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	rig.Check(t, err)
	t.Cleanup(func() { _ = unix.Close(socket) })
	rig.Check(t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	rig.Check(t, unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1))
	bound, err := unix.Getsockname(socket)
	rig.Check(t, err)
	return fmt.Sprintf("127.0.0.1:%d", bound.(*unix.SockaddrInet4).Port)
}

// launch starts a broker, and does not wait for it.
func (s *site) launch() {
	s.t.Helper()
	if s.previous != nil {
		s.previous.stale = true
	}
	s.previous, s.process = s.process, startBehind(s.t, s.gate, serveArgs(s.address, s.dir, s.flags...)...)
}

func (s *site) start() *site {
	s.t.Helper()
	if s.launch(); !s.comesUp() {
		s.t.Fatalf("the broker did not start: %s", s.log())
	}
	return s
}

// startGated starts a broker behind a gate, as all later ones will be.
func (s *site) startGated() *site {
	s.t.Helper()
	s.gate = new(gate)
	return s.start()
}

func (s *site) stop() {
	s.t.Helper()
	s.signal(syscall.SIGTERM)
	if status := s.awaitExit(); status != 0 {
		s.t.Fatalf("the broker stopped with status %d", status)
	}
}

func (s *site) kill() {
	s.t.Helper()
	s.signal(syscall.SIGKILL)
	s.awaitExit()
}

// cutPower leaves the disk as a reboot would find it. The signal comes first,
// since no program sees the errors of a disk without power; an fsync that is
// under way goes on until the cut.
func (s *site) cutPower(d *disk) {
	s.t.Helper()
	s.signal(syscall.SIGKILL)
	d.cut()
	s.awaitExit()
	d.reboot()
}

// connect returns a client of the latest broker only.
func (s *site) connect(options ...client.ConnectOption) *client.Conn {
	s.t.Helper()
	return connect(s.t, s.address, options...)
}

// register makes a durable subscription, which is named after the first level of its subjects.
func (s *site) register(name string) {
	s.t.Helper()
	c := s.connect()
	rig.Check(s.t, c.PutDurable(rig.Context(s.t), client.DurableConfig{Name: name, Filters: []string{name + ".>"}}))
	rig.Check(s.t, c.Close())
}

// drain takes all that a registered durable subscription is owed.
func (s *site) drain(name string) *reader {
	s.t.Helper()
	return s.drainAllBut(name, 0)
}

func (s *site) drainAllBut(name string, left int) *reader {
	s.t.Helper()
	r := new(reader)
	c := s.connect(client.OnError(r.noteError))
	r.subscribe(s.t, c, name+".>", client.Durable(name))
	rig.Until(s.t, fmt.Sprintf("%q is owed at most %d", name, left), func() bool { return durable(s.t, c, name).Owed <= left })
	rig.Check(s.t, c.Drain(rig.Context(s.t)))
	return r
}

// checkIntact has `gannet store check` look at the directory, once the broker has ended.
func (s *site) checkIntact(flags ...string) {
	s.t.Helper()
	if status, printed := finish(s.t, append([]string{"store", "check", "--data", s.dir}, flags...)...); status != 0 {
		s.t.Fatalf("store check ended with status %d:\n%s", status, printed)
	}
}

func durable(t *testing.T, c *client.Conn, name string) client.DurableInfo {
	t.Helper()
	durables, err := c.Durables(rig.Context(t))
	rig.Check(t, err)
	for _, d := range durables {
		if d.Name == name {
			return d
		}
	}
	t.Fatalf("the durable subscription %q is gone", name)
	return client.DurableInfo{}
}

func awaitSettled(t *testing.T, c *client.Conn, name string) {
	t.Helper()
	rig.Until(t, fmt.Sprintf("%q is owed nothing", name), func() bool { return durable(t, c, name).Owed == 0 })
}

func awaitEmptyQueue(t *testing.T, c *client.Conn, subject string) {
	t.Helper()
	ctx := rig.Context(t)
	rig.Until(t, fmt.Sprintf("the queue of %q is empty", subject), func() bool {
		queues, err := c.Queues(ctx)
		rig.Check(t, err)
		return !slices.ContainsFunc(queues, func(q client.QueueInfo) bool { return q.Subject == subject && q.Owed > 0 })
	})
}
