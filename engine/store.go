package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// The values that a StoreConfig's zero fields stand for.
const (
	DefaultTTL            = 24 * time.Hour
	DefaultAckTimeout     = 30 * time.Second
	DefaultKeyWindow      = 2 * time.Minute
	DefaultTransientBytes = 1 << 30
)

// StoreConfig is the settings of guaranteed delivery.
type StoreConfig struct {
	// Dir is the data directory, which is made if need be.
	Dir string
	// Transient keeps everything in memory instead, until the broker stops.
	Transient bool

	// LimitBytes bounds the store, and is at least 1 MiB. The default is half of
	// the space that the disk has for it, or DefaultTransientBytes.
	LimitBytes int64
	// Evict makes room at the limit by removing the oldest messages, owed or not.
	// The default is to refuse new ones.
	Evict bool

	// KeyFile holds the keys that encrypt messages on disk, one for each line as
	// 64 hexadecimal digits. The first encrypts, and all decrypt.
	KeyFile     string
	Compression codec.Compression

	// TTL is for the persistent messages that have none.
	TTL time.Duration
	// AckTimeout is how long a receiver may make no progress before its messages go to another.
	AckTimeout time.Duration
	// MaxDeliveries is how often a queue's message may fail before it becomes a
	// dead letter. The default is no limit.
	MaxDeliveries int
	// KeyWindow is how long repeats of a publisher's key are discarded.
	KeyWindow time.Duration
}

func (c StoreConfig) withDefaults() StoreConfig {
	if c.Transient {
		c.LimitBytes = cmp.Or(c.LimitBytes, DefaultTransientBytes)
	}
	c.TTL = cmp.Or(c.TTL, DefaultTTL)
	c.AckTimeout = cmp.Or(c.AckTimeout, DefaultAckTimeout)
	c.KeyWindow = cmp.Or(c.KeyWindow, DefaultKeyWindow)
	return c
}

func (c StoreConfig) check() error {
	if c.Transient && c.Dir != "" {
		return codec.Errorf(codec.CodeOutOfRange, "a store is transient or has a directory, not both")
	}
	return cmp.Or(
		codec.CheckRange("the store's limit in bytes", cmp.Or(c.LimitBytes, partition.MinLimitBytes), partition.MinLimitBytes, 1<<56),
		codec.CheckRange("the default TTL", c.TTL, time.Millisecond, codec.MaxTTL),
		codec.CheckRange("the ack timeout", c.AckTimeout, jamTick, codec.MaxTTL),
		codec.CheckRange("the most deliveries", c.MaxDeliveries, 0, math.MaxInt32),
		codec.CheckRange("the key window", c.KeyWindow, time.Millisecond, codec.MaxTTL),
	)
}

// openPartition returns nil if there is to be no store.
func openPartition(config *Config) (*partition.Partition, error) {
	if config.Store.Dir == "" && !config.Store.Transient {
		return nil, nil
	}
	return partition.Open(config.partition())
}

func (c *Config) partition() partition.Config {
	s := &c.Store
	return partition.Config{
		Dir: s.Dir, LimitBytes: s.LimitBytes, Evict: s.Evict, KeyFile: s.KeyFile, Compression: s.Compression,
		TTL: s.TTL, KeyWindow: s.KeyWindow, Logger: c.Logger,
	}
}
