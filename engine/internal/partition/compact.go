package partition

import (
	"errors"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/wal"
)

// crowd is how many small neighbours are worth joining for that alone.
const crowd = 16

// survey is what compacting would do.
type survey struct {
	// Each group is neighbours, and becomes one side file.
	groups [][]*store.File
	// gain is the bytes that this and a checkpoint would free.
	gain int64
}

// survey picks the files of which less than a percentage is still needed. The caller holds the lock.
func (p *Partition) survey(percent int64) (s survey) {
	j := &p.janitor
	s.gain = p.volume.Bytes() - p.volume.Size(checkpointFile) - p.share.uncountedBytes.Load()
	var (
		group      []*store.File
		live, kept int64 // of the group, if it is rewritten and if it is not
		worthwhile bool
	)
	finish := func() {
		if worthwhile || len(group) >= crowd {
			s.groups, kept = append(s.groups, slices.Clone(group)), live
		}
		s.gain -= kept
		group, live, kept, worthwhile = group[:0], 0, 0, false
	}
	for _, f := range p.State.Files() {
		if f.Live == 0 {
			continue
		}
		size, index := p.volume.Size(f.Name), p.volume.Size(indexOf(f))
		sparse, oldKey := f.LiveBytes()*100 < size*percent || j.linked[f.Name] > 0, f.Key != p.packer.Key()
		if j.damaged[f.Name] || !sparse && !oldKey && size > p.segmentBytes/8 {
			finish()
			s.gain -= size + index - j.linked[f.Name]
			continue
		}
		if live+f.LiveBytes() > p.segmentBytes {
			finish()
		}
		group, live, kept = append(group, f), live+f.LiveBytes(), kept+size+index
		worthwhile = worthwhile || sparse || oldKey
	}
	finish()
	return s
}

// compact rewrites sparse files, as many as the headroom allows, and makes a checkpoint.
func (p *Partition) compact(percent int64) error {
	var groups [][]*store.File
	err := p.settle(func(uint64) { groups = p.survey(percent).groups })
	if err != nil {
		return err
	}
	reader, allowance := p.NewReader(), p.headroom()/2
	for i := 0; i < len(groups) && allowance > 0 && err == nil; i++ {
		var written int64
		written, err = p.rewrite(groups[i], reader)
		allowance -= written
	}
	// If the disk has no room for a side file, the checkpoint may still make some.
	err = errors.Join(err, p.checkpoint())
	p.reserve() // which grows with the checkpoint
	return err
}

// piece is consecutive messages of one record.
type piece struct {
	Location
	codec.Span
}

// rewrite puts a side file in the place of a group, and returns its size.
func (p *Partition) rewrite(group []*store.File, reader *Reader) (int64, error) {
	side := sideWriter{packer: p.packer}
	for _, f := range group {
		for _, piece := range p.piecesOf(f) {
			err := side.copy(reader, piece)
			if _, damaged := errors.AsType[*wal.DamageError](err); damaged {
				p.config.Logger.Error("cannot compact a damaged file; 'gannet store repair' saves the rest of it", "error", err)
				p.janitor.damaged[f.Name] = true
				return 0, nil
			} else if err != nil {
				return 0, err
			}
		}
	}
	if side.endRecord(); len(side.moves) == 0 {
		return 0, nil
	}
	file := &store.File{Name: disk.File{Kind: disk.Side, Number: p.janitor.newNumber()}, Key: p.packer.Key()}
	if err := p.volume.Write(file.Name, side.data); err != nil {
		return 0, err
	}
	p.Lock()
	defer p.Unlock()
	p.State.Replace(group, file, int64(len(side.data)), side.moves)
	return int64(len(side.data)), nil
}

func (p *Partition) piecesOf(f *store.File) (pieces []piece) {
	p.Lock()
	defer p.Unlock()
	for row := range p.State.Rows(f.Span()) {
		if n := len(pieces); n > 0 && pieces[n-1].To == row.Number() && pieces[n-1].Offset == row.Offset() {
			pieces[n-1].To++
		} else {
			pieces = append(pieces, piece{Locate(row), row.Span()})
		}
	}
	return pieces
}

// sideWriter makes a side file. Messages keep their numbers, IDs and order.
type sideWriter struct {
	packer *disk.Packer
	data   []byte
	moves  []store.Move

	// record is being made, and has the numbers up to end.
	record store.Publish
	end    uint64
}

func (w *sideWriter) copy(reader *Reader, from piece) error {
	w.endRecord()
	// One message may have given an earlier piece another of its numbers.
	for number := max(from.From, w.end); number < from.To; number = w.end {
		r, err := reader.Find(from.Location, number)
		if err != nil {
			return err
		}
		if len(w.record.Messages) == 0 {
			w.record = store.Publish{
				Number: r.Number, ID: r.ID, Sender: r.Head.Sender, TTL: r.Head.TTL, Heard: r.Head.Heard, Alias: r.Head.Alias,
				Space: append(w.record.Space[:0], r.Head.Space...), Terms: append(w.record.Terms[:0], r.Head.Terms...), Messages: w.record.Messages,
			}
		}
		w.record.Messages, w.end = append(w.record.Messages, r.Bytes...), r.End
	}
	return nil
}

func (w *sideWriter) endRecord() {
	if len(w.record.Messages) > 0 {
		w.moves = append(w.moves, store.Move{Number: w.record.Number, Offset: int64(len(w.data))})
		w.data, w.record.Messages = w.record.Append(w.data, w.packer), w.record.Messages[:0]
	}
}
