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
	m.tidying.Lock()
	defer m.tidying.Unlock()
	if err := m.compact(sparsePercent); err != nil {
		return nil, err
	}
	if j := &m.janitor; len(j.linked) > 0 && len(j.damaged) == 0 { // or the other node would get those of all partitions, for each
		return nil, replica.ErrUnsettled
	}
	return m.log.Image(func(f disk.File) bool { return m.janitor.named[f] })
}

func (m machine) WriteFailed(err error) {
	if disk.IsNoSpace(err) {
		m.releaseReserve(err)
	}
}

// verify reads each message of a store that has no log yet.
func (p *Partition) verify() error {
	if _, err := p.restore(); err != nil {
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
