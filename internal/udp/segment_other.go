//go:build !linux

package udp

func segmentSize([]byte) int { return 0 }

func appendSegmentSize(control []byte, _ int) []byte { return control }
