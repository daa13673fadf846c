package partition

import (
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/replica"
	"github.com/gannetmq/gannet/wal"
)

// machine is a partition as its group sees it. Every copy applies, checkpoints and compacts by
// itself, so their files differ. All that changes the State is decided by the leader.
type machine struct {
	*Partition
	lead Lead
}

func (m machine) Apply(entry wal.Entry) error {
	m.lastEntry.Store(time.Now().UnixNano())
	m.Lock()
	defer m.Unlock()
	defer m.count()
	return m.applyEntry(entry)
}

func (m machine) Lead(term uint64) func() {
	resign := m.lead(term, m.Partition)
	return func() {
		resign()
		m.Resign()
	}
}

func (m machine) Export() (*replica.Image, error) {
	m.sweeping.Lock()
	defer m.sweeping.Unlock()
	j := &m.janitor
	if len(j.linked) > 0 { // or the other node would get those of all partitions, for each
		return nil, replica.ErrNotYet
	}
	return m.log.Image(j.firstEntry, func(f disk.File) bool { return j.named[f] })
}

func (m machine) WriteFailed(err error) {
	if disk.IsNoSpace(err) {
		m.releaseReserve(err)
	}
}

// verify loads a store that a transfer has brought, and reads each of its messages.
func (p *Partition) verify() error {
	at, err := p.restore()
	if err != nil {
		return err
	}
	if err := p.volume.Recover(at.Entry, p.applyEntry); err != nil {
		return err
	}
	reader := p.NewReader()
	for _, f := range p.State.Files() {
		for _, piece := range p.piecesOf(f) {
			if _, err := reader.Find(piece.Location, piece.To-1); err != nil {
				return err
			}
		}
	}
	return nil
}
