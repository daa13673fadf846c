package engine

import (
	"cmp"
	"log/slog"
	"math"
	"runtime"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
	"github.com/gannetmq/gannet/engine/internal/disk"
)

// The values that a Config's zero fields stand for.
const (
	DefaultListen            = "127.0.0.1:7420"
	DefaultDatagramBytes     = datagram.DefaultBytes
	DefaultOutboxBytes       = 16 << 20
	DefaultBudgetBytes       = 1 << 30
	DefaultMaxConnections    = 100_000
	DefaultMaxSubscriptions  = 1_000_000
	DefaultLagLimit          = time.Second
	DefaultStallLimit        = 5 * time.Second
	DefaultUnfinishedTimeout = 30 * time.Second
)

const (
	maxLoops       = 64 // a set of loops is one uint64
	minOutboxBytes = 64 << 10
)

// Config is a broker's settings. The zero value is a good one.
type Config struct {
	// Listen is the address, for TCP and UDP. Port 0 picks a free one; see Broker.Addr.
	Listen string
	// AllowAnonymous permits an address other than loopback while there are no
	// users. Whoever can reach it is then the user "anonymous".
	AllowAnonymous bool
	TLS            TLSConfig
	UDP            UDPMode
	// DatagramBytes is the most that a UDP datagram holds, 512 to 8,952. A client may ask for less.
	DatagramBytes int
	MQTT          MQTTConfig
	HTTP          HTTPConfig
	Licences      LicenceConfig
	Cluster       ClusterConfig
	// Loops is the number of event loops. The default is one for each core.
	Loops int
	// Logger receives the broker's log. The default is no log.
	Logger *slog.Logger
	// Store says where and how persistent messages are kept. Without its Dir or
	// Transient they are refused. Users are kept in Dir too, and without it in memory.
	Store StoreConfig

	// OutboxBytes is how much may wait for one connection.
	OutboxBytes int
	// BudgetBytes bounds the memory of all outboxes together. Apart from that it
	// bounds the split messages that are still arriving, and the large persistent
	// ones that have been read from the store and not yet sent.
	BudgetBytes int
	// MaxPayloadBytes is the largest payload. The default is the most: 64 MiB.
	MaxPayloadBytes int
	MaxConnections  int
	// MaxSubscriptions is for each connection.
	MaxSubscriptions int

	// LagLimit is how far behind a receiver may be and still pace a publisher
	// that has a healthy receiver too.
	LagLimit time.Duration
	// StallLimit is how long a receiver may read nothing and still pace anybody.
	StallLimit time.Duration
	// UnfinishedTimeout is how long a split message may go without a packet.
	UnfinishedTimeout time.Duration
}

// UDPMode says whether a broker takes UDP, which is not encrypted.
type UDPMode uint8

// The modes.
const (
	// UDPAuto takes it unless TLS is required.
	UDPAuto UDPMode = iota
	UDPOn
	UDPOff
)

func (c Config) takesUDP() bool { return c.UDP == UDPOn || c.UDP == UDPAuto && !c.TLS.required() }

// LicenceConfig limits namespaces by signed files. One without a licence has no limit.
type LicenceConfig struct {
	// KeyFile holds the public key of those who sign them.
	KeyFile string
	Files   []string
}

// Check reports what Start would of the settings and the files that they name. It
// opens no port and no data directory.
func (c Config) Check() error {
	_, err := c.withDefaults().load()
	if err == nil {
		_, err = disk.NewPacker(c.Store.KeyFile, c.Store.Compression)
	}
	return err
}

func (c Config) withDefaults() Config {
	c.Listen = cmp.Or(c.Listen, DefaultListen)
	c.DatagramBytes = cmp.Or(c.DatagramBytes, DefaultDatagramBytes)
	c.Loops = cmp.Or(c.Loops, min(runtime.GOMAXPROCS(0), maxLoops))
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.OutboxBytes = cmp.Or(c.OutboxBytes, DefaultOutboxBytes)
	c.BudgetBytes = cmp.Or(c.BudgetBytes, DefaultBudgetBytes)
	c.MaxPayloadBytes = cmp.Or(c.MaxPayloadBytes, codec.MaxPayloadBytes)
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	c.MaxSubscriptions = cmp.Or(c.MaxSubscriptions, DefaultMaxSubscriptions)
	c.LagLimit = cmp.Or(c.LagLimit, DefaultLagLimit)
	c.StallLimit = cmp.Or(c.StallLimit, DefaultStallLimit)
	c.UnfinishedTimeout = cmp.Or(c.UnfinishedTimeout, DefaultUnfinishedTimeout)
	c.Store = c.Store.withDefaults()
	return c
}

func (c Config) check() error {
	if least := 2 * max(c.OutboxBytes, c.MaxPayloadBytes); c.BudgetBytes < least {
		return codec.Errorf(codec.CodeOutOfRange,
			"the budget is %d bytes, and must be at least %d: twice the outbox or the largest payload", c.BudgetBytes, least)
	}
	return cmp.Or(
		codec.CheckRange("the number of loops", c.Loops, 1, maxLoops),
		codec.CheckRange("the outbox size in bytes", c.OutboxBytes, minOutboxBytes, math.MaxInt/4),
		codec.CheckRange("the largest payload in bytes", c.MaxPayloadBytes, 1, codec.MaxPayloadBytes),
		codec.CheckRange("the most connections", c.MaxConnections, 1, math.MaxInt32),
		codec.CheckRange("the most subscriptions", c.MaxSubscriptions, 1, math.MaxInt32),
		codec.CheckRange("the lag limit", c.LagLimit, jamTick, time.Hour),
		codec.CheckRange("the stall limit", c.StallLimit, jamTick, time.Hour),
		codec.CheckRange("the timeout for unfinished messages", c.UnfinishedTimeout, jamTick, time.Hour),
		codec.CheckRange("the UDP mode", int(c.UDP), 0, int(UDPOff)),
		datagram.CheckSize(c.DatagramBytes),
		c.Store.check(),
		c.MQTT.check(&c.Store),
		c.Cluster.check(&c.Store),
	)
}
