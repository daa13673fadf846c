// Package partition keeps a store.State on a log. It commits what is proposed
// and noted, applies it, and keeps the files within their limit. It knows
// nothing of receivers: its Audience does.
//
//	propose.go, notes.go   what goes in
//	commit.go              one write and one fsync for all of it
//	reader.go              messages, read back
//	janitor.go, room.go    expiry, and space when it is needed
//	evict.go               whose messages go first
//	compact.go             side files
//	checkpoint.go, load.go restarts
//	lead.go                when it commits
//	freeze.go              for the backup of a cluster
//	node.go, copy.go       as one of a node's partitions, and a copy of those on others
//	pressure.go            how these share the room
//	split.go               the first of them
package partition

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// Config is a partition's settings.
type Config struct {
	// Dir is the data directory. Without one, all is kept in memory.
	Dir string
	// LimitBytes may be 0 with a Dir, for a share of the disk.
	LimitBytes     int64
	Evict          bool
	KeyFile        string
	Compression    codec.Compression
	TTL, KeyWindow time.Duration
	Logger         *slog.Logger
}

// Audience delivers a partition's messages. All but Answered are called with the partition locked.
type Audience interface {
	// Gather is the last chance to add notes to a commit. Its proposals are chosen already.
	Gather()
	// Applied follows each commit, with no effects if that failed.
	Applied(*store.Effects)
	// Answered follows the calls that a commit makes to publishers.
	Answered()
	// Hears reports whether a subject has a subscriber.
	Hears(store.SpaceKey, codec.Address) bool
	// Eviction returns the priority of a subject's messages.
	Eviction(*store.Subject) codec.Eviction
	// Claims returns the messages that subscriptions wait for, though they are not owed them.
	Claims() []*queue.Set
}

// Partition is an open store. Locks are taken in the order of its fields.
type Partition struct {
	config Config
	volume disk.Volume
	packer *disk.Packer
	// log is the volume if that is replicated, or else nil.
	log *replica.Log
	*quarters
	index int
	share share

	// leading is held to start and to resign.
	leading   sync.Mutex
	committer worker
	tidier    worker

	// proposing is held from taking proposals until they are answered.
	proposing sync.Mutex
	taken     []Proposal
	isFull    atomic.Bool // which others may read
	charged   charges
	gaps      Gaps

	// tidying is held to add or remove any file but the log's newest.
	tidying sync.Mutex
	janitor janitor
	// sweeping is held too to replace the checkpoint and to remove files. It is never held during a commit.
	sweeping sync.Mutex

	// Files is held for reading from finding a message in the State until it has been read.
	Files sync.RWMutex

	// logging is held to change the log.
	logging sync.Mutex
	batch   batch

	// The Mutex guards the State and the notes.
	sync.Mutex
	State *store.State
	// audience is nil unless it leads. It changes only under proposing and logging too.
	audience Audience
	notes
	ranks ranks
	// Fsyncs has the time of each commit that has written anything.
	Fsyncs codec.Histogram

	inbox inbox

	// lastEntry is the Unix nanosecond at which the log last grew.
	lastEntry atomic.Int64
	// unsavedBytes is the log since the last checkpoint.
	unsavedBytes atomic.Int64
	// metOldKey says that an entry which is not under the present key has been applied since the janitor last looked.
	metOldKey atomic.Bool
	// lastWrite is set by commits, under the lock.
	lastWrite outcome

	bell Bell
}

// Open opens a store and recovers its state. Start or Close must follow.
func Open(config Config) (*Partition, error) {
	packer, err := disk.NewPacker(config.KeyFile, config.Compression)
	if err != nil {
		return nil, err
	}
	p := newPartition(config, packer, newQuarters(config, 1), 0)
	if config.Dir == "" {
		p.volume = disk.Memory(int(p.segmentBytes))
	} else if p.volume, err = disk.Open(config.Dir, int(p.segmentBytes), config.Logger); err != nil {
		return nil, err
	}
	if err := p.open(); err != nil {
		return nil, errors.Join(err, p.volume.Close())
	}
	return p, nil
}

func newPartition(config Config, packer *disk.Packer, q *quarters, index int) *Partition {
	p := &Partition{config: config, packer: packer, quarters: q, index: index, gaps: Gaps{}, bell: NewBell()}
	p.janitor.damaged = map[disk.File]bool{}
	p.batch.firstNumber = firstNumberAt(time.Now())
	return p
}

// open follows the setting of the volume.
func (p *Partition) open() error {
	if err := p.load(); err != nil {
		return err
	}
	p.openNotes(p.bell)
	p.tally()
	p.tenants[p.index].Store(p)
	p.adjustLimit(true)
	p.reserve()
	return nil
}

// Close commits what is left, and closes the files.
func (p *Partition) Close() error {
	p.committer.stop()
	p.tidier.stop()
	if p.audience != nil {
		p.Flush()
	}
	p.timer.Stop()
	p.tenants[p.index].CompareAndSwap(p, nil)
	return cmp.Or(p.volume.Close(), p.Failure)
}

// Transient reports whether all is in memory.
func (p *Partition) Transient() bool { return p.config.Dir == "" }

// Packer returns what compresses and encrypts the partition's messages.
func (p *Partition) Packer() *disk.Packer { return p.packer }

// Obstacle returns why the partition takes no messages at present, or nil. The caller holds the lock.
func (p *Partition) Obstacle() error {
	switch diskFull, crowded := p.diskFull.Load(), p.share.crowded.Load(); {
	case p.Failure != nil:
		return Refusal(p.Failure)
	case p.lastWrite.failsLately():
		return Refusal(p.lastWrite.err)
	case diskFull != nil:
		return Refusal(*diskFull)
	case crowded != nil:
		return *crowded
	case p.isFull.Load() && p.ceiling()-p.used() < p.batchBytes():
		return p.full(0)
	}
	return nil
}

// Info tells how full the store is. The caller holds the lock.
func (p *Partition) Info() codec.StoreInfo {
	info := codec.StoreInfo{Messages: p.State.Messages, Bytes: p.volume.Bytes(), LimitBytes: p.limitBytes.Load(), Transient: p.Transient()}
	if err := p.Obstacle(); err != nil {
		info.Failure = err.Error()
	}
	return info
}

// Bell wakes a goroutine. Rings that it has not heard yet count as one.
type Bell chan struct{}

// NewBell returns a Bell.
func NewBell() Bell { return make(Bell, 1) }

// Ring never blocks.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}
