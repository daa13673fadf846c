package rig

import (
	"errors"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/gannetmq/gannet/engine"
)

// Site is a broker that can stop and start again, with the same address and data directory.
type Site struct {
	*engine.Broker
	// Config is for the next Start.
	Config engine.Config
	t      testing.TB
	// release gives up the ports, which are held while the broker is down.
	release func()
	// ensemble is nil unless it stands for several nodes.
	ensemble *ensemble
}

// NewSite starts a broker as Broker does, but by default on a temporary directory.
func NewSite(t testing.TB, config engine.Config) *Site {
	t.Helper()
	if Nodes(t) > 1 && config.Cluster.Listen == "" {
		return newEnsemble(t, config)
	}
	if config.Store.Dir == "" && !config.Store.Transient {
		config.Store.Dir = t.TempDir()
	}
	s := &Site{Config: withDefaults(t, config), t: t, release: func() {}}
	s.Start()
	if s.Config.Listen = s.Addr(); config.Cluster.Listen != "" {
		s.Config.Cluster.Listen = s.ClusterAddr()
	}
	// Registered once, so that clients which connect later are closed before the broker.
	t.Cleanup(func() {
		s.Stop()
		s.release()
	})
	return s
}

// Start starts the broker, which must have stopped.
func (s *Site) Start() {
	s.t.Helper()
	if s.ensemble != nil {
		s.Broker = s.ensemble.start(s.Config)
		return
	}
	s.release()
	Until(s.t, "the port is free", func() bool { // an outgoing connection may have been given it
		b, err := engine.Start(s.Config)
		if errors.Is(err, syscall.EADDRINUSE) {
			return false
		}
		Check(s.t, err)
		s.Broker = b
		return true
	})
}

// Stop closes the broker.
func (s *Site) Stop() {
	s.t.Helper()
	if s.ensemble != nil {
		s.ensemble.stop()
		return
	}
	Check(s.t, s.Close())
	s.release()
	s.release = hold(s.t, s.Addr())
	if address := s.Config.Cluster.Listen; address != "" {
		forClients, forNodes := s.release, hold(s.t, address)
		s.release = func() {
			forClients()
			forNodes()
		}
	}
}

// Wipe empties the data directory of a node that has stopped, and has it join others when it starts.
func (s *Site) Wipe(join []string) {
	s.t.Helper()
	Check(s.t, os.RemoveAll(s.Config.Store.Dir))
	s.Config.Cluster.Join = join
}

// hold keeps a port from the broker of another test, which would get this one's reconnecting
// clients. The socket does not listen, so they are refused.
func hold(t testing.TB, address string) (release func()) {
	t.Helper()
	port := netip.MustParseAddrPort(address).Port()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	Check(t, err)
	syscall.CloseOnExec(socket)
	Check(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	_ = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)}) // if it is taken already, Start waits
	return sync.OnceFunc(func() { _ = syscall.Close(socket) })
}

// Restart is Stop and Start.
func (s *Site) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}
