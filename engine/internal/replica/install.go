package replica

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// maxParcelBytes is above any checkpoint.
const maxParcelBytes = 16 << 30

var errParcel = errors.New("what came is no transfer, or has been changed on the way")

// Take receives a transfer. The caller closes the connection.
func (h *Host) Take(from mesh.ID, conn net.Conn) {
	r := &parcelReader{in: bufio.NewReader(&watchedConn{conn: conn})}
	id, err := r.in.ReadByte()
	if err != nil {
		return
	}
	verdict := []byte{verdictTaken}
	if g := h.groups[id].Load(); g == nil {
		verdict = fmt.Appendf([]byte{verdictRefused}, "it has no copy of %s", GroupID(id))
	} else if err := g.take(from, r, conn); isDamage(err) {
		verdict = fmt.Append([]byte{verdictDamaged}, err)
	} else if err != nil {
		g.logger.Warn("cannot take the state from the leader", "node", from, "error", err)
		verdict = fmt.Append([]byte{verdictRefused}, err)
	}
	_, _ = conn.Write(verdict) // without it, the sender tries again
}

// take stages a transfer beside the copy, which serves meanwhile. Raft then decides whether it takes the copy's place.
func (g *Group) take(from mesh.ID, r *parcelReader, conn io.Closer) error {
	if !g.receiving.TryLock() {
		return errors.New("another transfer is under way")
	}
	defer g.receiving.Unlock()
	var (
		self     member
		keepOpen func() bool
	)
	if g.input(func() { self, keepOpen = g.record.Self, context.AfterFunc(g.life, func() { _ = conn.Close() }) }); self == 0 {
		return ErrNotYet
	}
	defer keepOpen()
	m, err := r.message(from)
	if err != nil {
		return err
	} else if member(m.GetTo()) != self {
		return errors.New("it is for a copy that is no longer here")
	}
	dir := directory(g.config.Dir)
	defer dir.dropIncoming()
	last := m.Snapshot.Metadata.GetIndex()
	if err := g.stage(dir.incoming(), last+1, r); err != nil {
		if disk.IsNoSpace(err) && g.Status().Applied > 0 {
			g.input(func() { g.condemn(fmt.Errorf("the disk has no room for it beside its successor: %w", err)) })
		}
		return err
	}

	var successor *record
	g.input(func() {
		if member(m.GetTo()) != g.record.Self {
			return
		}
		g.step(m)
		if g.advance(); g.outdated {
			now := g.raw.BasicStatus()
			successor = &record{Self: g.record.Self, Term: now.GetTerm(), Vote: member(now.GetVote()), Applied: last, Doubt: g.record.Doubt}
			successor.Terms = []entryID{{0, binary.LittleEndian.Uint64(m.Snapshot.Data)}}
			successor.setMembers(m.Snapshot.Metadata.ConfState)
		}
	})
	if successor == nil {
		return nil
	}
	keepOpen() // for the verdict
	return g.restart(func(dir directory) error { return dir.swap(successor) })
}

// stage makes a data directory of the files that come, with a log that goes on at an index.
func (g *Group) stage(dir string, next uint64, r *parcelReader) (err error) {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	volume, err := disk.Open(dir, g.config.SegmentBytes, g.logger)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, volume.Close()) }()
	if err := volume.Restart(next); err != nil {
		return err
	}
	for {
		f, data, err := r.parcel()
		switch {
		case err != nil:
			return err
		case f == disk.File{}:
			return g.config.Verify(volume)
		}
		if err := volume.Write(f, data); err != nil {
			return err
		}
	}
}

type parcelReader struct {
	in     *bufio.Reader
	buffer bytes.Buffer
}

// parcel returns the next one. Its bytes are good until the next call, and take memory only as they come.
func (r *parcelReader) parcel() (disk.File, []byte, error) {
	var (
		head parcelHead
		sum  uint32
	)
	err := binary.Read(r.in, binary.LittleEndian, &head)
	if err == nil && (head.Kind > disk.Checkpoint || head.Kind == disk.Checkpoint && head.Number != 0 || head.Bytes > maxParcelBytes) {
		err = errParcel
	}
	if r.buffer.Reset(); err == nil {
		_, err = io.CopyN(&r.buffer, r.in, int64(head.Bytes))
	}
	if err == nil {
		err = binary.Read(r.in, binary.LittleEndian, &sum)
	}
	if err == nil && sum != crc32.Checksum(r.buffer.Bytes(), castagnoli) {
		err = errParcel
	}
	return disk.File{Kind: head.Kind, Number: head.Number}, r.buffer.Bytes(), err
}

func (r *parcelReader) message(from mesh.ID) (*pb.Message, error) {
	_, data, err := r.parcel()
	if err != nil {
		return nil, err
	}
	m := new(pb.Message)
	if proto.Unmarshal(data, m) != nil || m.GetType() != pb.MsgSnap || member(m.GetFrom()).node() != from || m.GetTerm() == 0 ||
		len(m.GetSnapshot().GetData()) != 8 || len(m.GetSnapshot().GetMetadata().GetConfState().GetVoters()) == 0 {
		return nil, errParcel
	}
	return m, nil
}
