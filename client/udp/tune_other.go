//go:build !linux && !darwin

package udp

func (s *socket) tune() {}
