//go:build !linux

package tcp

func unpace(uintptr) {}
