package replica

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

// A transfer has a connection of its own. It is the group's number, and then parcels: Raft's
// message, each file, and an empty one. The answer is a verdict, and a text up to the end.
//
//	| kind 1 | number 8 | size 8 | bytes | CRC32C of the bytes 4 |
type parcelHead struct {
	Kind          disk.Kind
	Number, Bytes uint64
}

const (
	verdictTaken = iota
	verdictRefused
	verdictDamaged

	maxVerdictBytes = 4 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Image is a checkpoint, the files that it names, and the log from there as far as it is applied. It is for reading once.
type Image struct {
	// at has the last entry, and as its data the term before the checkpoint.
	at    *pb.Snapshot
	files *disk.Snapshot
}

// Image returns that of the checkpoint on the disk, whose log goes on with an entry.
// The caller keeps that from being replaced, and any file from being removed, until it returns.
func (l *Log) Image(checkpoint uint64, names func(disk.File) bool) (*Image, error) {
	g := l.group
	g.mu.Lock()
	last, end := g.appliedID(), place{}
	if last.Index >= checkpoint {
		end = *g.places.at(last.Index)
	}
	before, _ := g.places.Term(checkpoint - 1) // which is never trimmed
	at := g.record.snapshot(last)
	at.Data = binary.LittleEndian.AppendUint64(nil, before)
	g.mu.Unlock()

	files, err := l.Snapshot()
	if err != nil {
		return nil, err
	}
	files.Only(func(f disk.File, size int64) int64 {
		switch inLog := f.Kind == disk.Segment && f.Number >= checkpoint; {
		case inLog && f.Number == end.segment:
			return int64(end.offset) + int64(end.bytes)
		case inLog && f.Number < end.segment || names(f):
			return size
		}
		return 0
	})
	return &Image{at, files}, nil
}

// startTransfer acts on Raft's wish to send a snapshot.
func (g *Group) startTransfer(m *pb.Message) {
	life, machine, log, to := g.life, g.machine, g.log, member(m.GetTo()).node()
	g.work(new(bool), func() {
		var err error
		outcome, began := raft.SnapshotFinish, time.Now()
		g.unlocked(func() { err = g.transfer(life, machine, log, m) })
		switch took := time.Since(began); {
		case !g.running:
		case err == nil:
			g.logger.Info("sent the state to another copy", "node", to, "took", took.Round(time.Millisecond))
		case errors.Is(err, ErrNotYet):
			outcome = raft.SnapshotFailure
		default:
			g.logger.Warn("cannot send the state to another copy; trying again", "node", to, "error", err)
			if outcome = raft.SnapshotFailure; isDamage(err) {
				g.condemn(err)
			}
			g.sleep(electionTicks + int(min(took, time.Minute)/g.host.tick)) // what failed late has cost much
		}
		if g.running {
			g.raw.ReportSnapshot(m.GetTo(), outcome)
			g.advance()
		}
	})
}

func (g *Group) transfer(life context.Context, machine Machine, log *Log, m *pb.Message) error {
	log.exporting.Lock()
	defer log.exporting.Unlock()
	if g.config.ID != CatalogGroup { // which is small, and which a new node needs before it can start
		select {
		case g.host.transfers <- struct{}{}:
			defer func() { <-g.host.transfers }()
		case <-life.Done():
			return life.Err()
		}
	}
	if g.Status().Term != m.GetTerm() {
		return ErrNotYet
	}
	conn, err := g.host.network.Dial(life, member(m.GetTo()).node())
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the verdict tells
	defer context.AfterFunc(life, func() { _ = conn.Close() })()
	image, err := machine.Export()
	if err != nil {
		return err
	}
	m.Snapshot = image.at
	watched := &watchedConn{conn: conn}
	err = writeImage(watched, g.config.ID, m, image.files)
	if image.files.Close(); err != nil {
		return err
	}
	watched.allowForVerdict()
	return readVerdict(conn, g.config.Dir)
}

func writeImage(conn io.Writer, group GroupID, m *pb.Message, files *disk.Snapshot) error {
	message, _ := proto.Marshal(m) // as in messageParts
	w := bufio.NewWriterSize(conn, 256<<10)
	err := errors.Join(w.WriteByte(byte(group)), writeParcel(w, disk.File{}, disk.PartOf("", message)))
	for f, part := range files.Files() {
		if err == nil {
			err = writeParcel(w, f, part)
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(writeParcel(w, disk.File{}, disk.PartOf("", nil)), w.Flush())
}

func writeParcel(w io.Writer, f disk.File, part disk.Part) error {
	if err := binary.Write(w, binary.LittleEndian, parcelHead{f.Kind, f.Number, uint64(part.Bytes)}); err != nil {
		return err
	}
	sum := crc32.New(castagnoli)
	if _, err := io.CopyN(io.MultiWriter(w, sum), part.Content, part.Bytes); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

func readVerdict(conn io.Reader, dir string) error {
	verdict, err := io.ReadAll(io.LimitReader(conn, maxVerdictBytes))
	switch {
	case len(verdict) == 0:
		return errors.Join(errors.New("the node has given no answer"), err)
	case verdict[0] == verdictTaken:
		return nil
	case verdict[0] == verdictDamaged:
		return &wal.DamageError{Path: dir, Cause: fmt.Sprintf("in the copy that was sent, %s", verdict[1:])}
	}
	return fmt.Errorf("the node says: %s", verdict[1:])
}
