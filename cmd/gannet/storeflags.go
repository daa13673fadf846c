package main

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

const defaultDataDir = "./gannet-data"

// storeFlags is the engine's StoreConfig, as flags.
type storeFlags struct {
	Data             string             `default:"${data}" placeholder:"DIR" help:"The data directory, which is made if need be. Default: ${data}."`
	Transient        bool               `help:"Keep persistent messages and durables in memory, until the broker stops."`
	StoreLimit       *byteSize          `placeholder:"SIZE" help:"The most to store. Default: half of the free disk space, or ${transient_limit} with --transient."`
	WhenFull         string             `enum:"refuse,evict" default:"refuse" placeholder:"refuse|evict" help:"At the limit, refuse new messages (the default), or evict the oldest."`
	KeyFile          string             `placeholder:"FILE" help:"Encrypt messages on disk. Each line is a key of 64 hexadecimal digits; the first encrypts, and all decrypt."`
	StoreCompression client.Compression `placeholder:"s2|zstd" help:"Compress messages on disk."`
	DefaultTTL       time.Duration      `name:"default-ttl" default:"${default_ttl}" help:"How long to keep a persistent message that has no TTL."`
	AckTimeout       time.Duration      `default:"${ack_timeout}" help:"How long a receiver may make no progress before its messages go to another."`
	MaxDeliveries    *int               `placeholder:"N" help:"Make a queue's message a dead letter after this many failed deliveries. Default: no limit."`
	KeyWindow        time.Duration      `default:"${key_window}" help:"How long to discard repeats of a publisher's key."`
}

func (f *storeFlags) check() error {
	switch {
	case f.Transient && f.KeyFile != "":
		return errors.New("a key encrypts what is on disk, and a transient store writes nothing there")
	case valueOr(f.StoreLimit, 1) <= 0, valueOr(f.MaxDeliveries, 1) <= 0, min(f.DefaultTTL, f.AckTimeout, f.KeyWindow) <= 0:
		return errNotPositive
	}
	return nil
}

func (f *storeFlags) config() engine.StoreConfig {
	config := engine.StoreConfig{
		Transient:     f.Transient,
		LimitBytes:    int64(valueOr(f.StoreLimit, 0)),
		Evict:         f.WhenFull == "evict",
		KeyFile:       f.KeyFile,
		Compression:   f.StoreCompression,
		TTL:           f.DefaultTTL,
		AckTimeout:    f.AckTimeout,
		MaxDeliveries: valueOr(f.MaxDeliveries, 0),
		KeyWindow:     f.KeyWindow,
	}
	if !f.Transient {
		config.Dir = f.Data
	}
	return config
}
