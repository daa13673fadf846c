// Package replica keeps a state machine on several nodes, with etcd's Raft. The
// machine's own log is the Raft log, so an entry is written once.
//
// A copy has no goroutine while it is idle. Whoever brings it an input takes its
// lock, steps Raft and passes the output on. All I/O is done outside that lock, so
// no fsync, checkpoint or slow machine delays a heartbeat.
//
//	host.go, network.go, frame.go   a node's copies, and what they send
//	step.go, send.go                Raft's input and output
//	propose.go, write.go, apply.go  the path of an entry
//	log.go, places.go               the log, as the machine and as Raft see it
//	tenure.go, election.go          who leads
//	members.go, report.go           who has a copy
//	transfer.go, install.go         how one gets there, unless stall.go gives that up
//	record.go, directory.go         what else is on the disk
//	offline.go, survivor.go         checks and repairs
//	value.go                        a machine for a state that is small
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

// GroupID names a group among those of a cluster. A partition's is its number.
type GroupID uint8

// CatalogGroup is above all partitions.
const CatalogGroup GroupID = 255

func (id GroupID) String() string {
	if id == CatalogGroup {
		return "catalog"
	}
	return fmt.Sprintf("partition %d", id)
}

// Machine is the state that a group keeps.
type Machine interface {
	// Apply applies a committed entry, unless Log.Append has returned it. An error halts the copy.
	Apply(wal.Entry) error
	// Lead comes when this copy leads and has applied all earlier entries. Until
	// resign returns, Append may be called, and Apply is not.
	Lead(term uint64) (resign func())
	// Export returns its Log.Image. It must not wait for a commit, which may need the copy that this is for.
	Export() (*Image, error)
	// WriteFailed is a chance to make room before the log tries again.
	WriteFailed(error)
	// Close leaves the log open.
	Close() error
}

// Config describes this node's copy of a group.
type Config struct {
	ID GroupID
	// Dir is its data directory. The same name with some suffixes is used too.
	Dir          string
	SegmentBytes int
	// Open loads the machine from a log, and calls its Recover. It is called again whenever the directory is replaced.
	Open func(*Log) (Machine, error)
	// Verify checks the files that a transfer has brought, and recovers their log.
	Verify func(disk.Volume) error
	// Eager has followers hear of each commit at once, and a restart apply all that was applied before. That costs two more fsyncs for each entry.
	Eager bool
	// Changed, unless nil, is called when the leader, Leading or the members change. It must not block or call the group.
	Changed func()
}

// Group is this node's copy of a group. It is safe for concurrent use. Locks are taken in the order of its fields.
type Group struct {
	config Config
	host   *Host
	logger *slog.Logger

	// receiving is held for a transfer to this copy, and opening to start or stop a run.
	receiving, opening sync.Mutex
	closed             bool
	// saving is held to write the record.
	saving  sync.Mutex
	workers sync.WaitGroup

	// mu guards the rest. Whoever waits for a change to it is stirred.
	mu      sync.Mutex
	stirred sync.Cond
	wanted  wish
	run
}

// run is a copy from opening its directory until closing that.
type run struct {
	running bool
	life    context.Context
	end     context.CancelFunc

	raw     *raft.RawNode
	log     *Log
	machine Machine
	record  record
	places  places
	// checkpoint is the entry that the one on the disk goes on with.
	checkpoint uint64

	writer
	applier
	office
	election
	reports
	// fetching has the messages that wait for the disk, by whom they are for.
	fetching map[member][]*pb.Message
	// afterHeartbeat says that Raft's last input was the answer to one.
	afterHeartbeat bool
	// outdated says that Raft has accepted a transfer in place of this run's log.
	outdated bool
	// stopped is why there is no run, if that is a fault.
	stopped error
}

// Open opens this node's copy of a group. Without a directory, it is an empty one that waits
// for the leader. So is one that is damaged, unless its record says that it is the only voter.
func (h *Host) Open(config Config) (*Group, error) {
	g := &Group{config: config, host: h, logger: h.logger.With("group", config.ID.String())}
	g.stirred.L = &g.mu
	if !h.groups[config.ID].CompareAndSwap(nil, g) {
		return nil, fmt.Errorf("%s is open already", config.ID)
	}
	g.opening.Lock()
	defer g.opening.Unlock()
	directory(config.Dir).dropIncoming()
	if err := g.start(); err != nil {
		g.closed = true
		h.groups[config.ID].Store(nil)
		return nil, err
	}
	return g, nil
}

// start begins a run. The caller holds opening.
func (g *Group) start() error {
	dir := directory(g.config.Dir)
	if err := dir.finishSwap(); err != nil {
		return err
	}
	r, err := dir.record(g.host.self)
	if err == nil {
		err = g.load(r)
	}
	if !isDamage(err) || r.isAlone() {
		return err
	}
	g.logger.Error("this copy is damaged; it is set aside, and has no vote until the others have rebuilt it; if no other node has a copy, stop this one and run 'gannet store check'",
		"error", err, "kept", dir.damaged())
	if err := dir.setAside(); err != nil {
		return err
	}
	if r, err = dir.record(g.host.self); err != nil {
		return err
	}
	return g.load(r)
}

func (g *Group) load(r record) error {
	volume, err := disk.Open(g.config.Dir, g.config.SegmentBytes, g.logger)
	if err != nil {
		return err
	}
	log := &Log{Directory: volume, group: g}
	g.mu.Lock()
	g.run = run{log: log, record: r, fetching: map[member][]*pb.Message{}, reports: newReports()}
	g.mu.Unlock()
	machine, err := g.config.Open(log)
	if err != nil {
		return errors.Join(err, volume.Close())
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.raw, err = raft.NewRawNode(g.raftConfig())
	if err != nil {
		return errors.Join(err, machine.Close(), volume.Close())
	}
	g.machine, g.running, g.term = machine, true, g.record.Term
	g.life, g.end = context.WithCancel(context.Background())
	g.hurry(0)
	g.advance()
	g.changed()
	return nil
}

// stop ends the run, if there is one. The caller holds opening.
func (g *Group) stop() error {
	g.mu.Lock()
	machine, log := g.machine, g.log
	if machine == nil {
		g.mu.Unlock()
		return nil
	}
	g.running = false
	g.end()
	g.endTenure()
	g.stirred.Broadcast()
	g.mu.Unlock()

	g.workers.Wait()
	err := errors.Join(machine.Close(), g.save(), log.Directory.Close())
	g.mu.Lock()
	defer g.mu.Unlock()
	g.machine = nil
	return err
}

// restart does something to the directory between two runs.
func (g *Group) restart(change func(directory) error) error {
	g.opening.Lock()
	defer g.opening.Unlock()
	if g.closed {
		return os.ErrClosed
	}
	if err := g.stop(); err != nil {
		g.logger.Warn("cannot close this copy cleanly", "error", err)
	}
	changeErr, err := change(directory(g.config.Dir)), g.start()
	if err != nil {
		g.logger.Error("cannot open this copy; trying again", "error", err)
		g.mu.Lock()
		g.stopped = err
		g.mu.Unlock()
	}
	return errors.Join(changeErr, err)
}

// Close closes the copy. If it leads, it resigns and hands over first.
func (g *Group) Close() error {
	err := g.close()
	g.receiving.Lock() // which a transfer that has just been cut off may hold
	defer g.receiving.Unlock()
	return err
}

func (g *Group) close() error {
	g.opening.Lock()
	defer g.opening.Unlock()
	if g.closed {
		return nil
	}
	g.closed = true
	defer g.host.groups[g.config.ID].Store(nil)
	g.leave()
	return g.stop()
}

// Delete closes the copy and removes its files. The group must no longer count on it.
func (g *Group) Delete() error {
	return errors.Join(g.Close(), directory(g.config.Dir).remove())
}

func (g *Group) changed() {
	if g.config.Changed != nil {
		g.config.Changed()
	}
}

// unlocked calls f without the lock, which the caller holds.
func (g *Group) unlocked(f func()) {
	g.mu.Unlock()
	defer g.mu.Lock()
	f()
}

// sleep is for a worker that holds the lock. It ends with the run.
func (g *Group) sleep(ticks int) {
	life := g.life
	g.unlocked(func() {
		select {
		case <-time.After(time.Duration(ticks) * g.host.tick):
		case <-life.Done():
		}
	})
}

// work has a job done on a goroutine, with the lock, unless it is under way. The caller holds the lock.
func (g *Group) work(busy *bool, job func()) {
	if *busy {
		return
	}
	*busy = true
	g.workers.Go(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		job()
		*busy = false
	})
}
