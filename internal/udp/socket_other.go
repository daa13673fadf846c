//go:build !linux && !darwin

package udp

func (s *socket) tune() {}

func (s *socket) hasMore() bool { return false }
