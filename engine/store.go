package engine

import (
	"time"

	"github.com/gannetmq/gannet/codec"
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
