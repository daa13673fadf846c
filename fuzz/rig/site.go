package rig

import (
	"errors"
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
}

// NewSite starts a broker as Broker does, but by default on a temporary directory.
func NewSite(t testing.TB, config engine.Config) *Site {
	t.Helper()
	if config.Store.Dir == "" && !config.Store.Transient {
		config.Store.Dir = t.TempDir()
	}
	s := &Site{Config: withDefaults(t, config), t: t}
	s.Start()
	s.Config.Listen = s.Addr()
	// Registered once, so that clients which connect later are closed before the broker.
	t.Cleanup(s.Stop)
	return s
}

// Start starts the broker, which must have stopped.
func (s *Site) Start() {
	s.t.Helper()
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
	Check(s.t, s.Close())
}

// Restart is Stop and Start.
func (s *Site) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}
