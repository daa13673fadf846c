package mend

import (
	"errors"
	"io/fs"
	"slices"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/wal"
)

// sheet is a segment or a side file in memory, with the records that were found in it.
type sheet struct {
	*partition.Loader
	name    disk.File
	content []byte
	records []record // by offset
	faults  []*wal.DamageError
	// torn says that it ends in an unfinished write.
	torn bool
	// lacksKey is why an intact record could not be read.
	lacksKey error
	// searchBytes is how much more a search may sum in vain.
	searchBytes int
}

// record is a part of a sheet.
type record struct {
	offset, end int
	publish     bool
	// A publish record has the numbers and IDs between from and to.
	from, to mark
	key      disk.KeyID
	// broken says that it fails its checksum, so that all of this is a guess, and
	// opaque that its messages cannot even be guessed.
	broken, opaque bool
	// doubtful says that it may be part of a payload, and found that a search led straight to it.
	doubtful, found bool
}

func (r *record) numbers() codec.Span { return codec.Span{From: r.from.number, To: r.to.number} }

// read reads a data file. The first time, it reports the damage in it.
func (j *job) read(name disk.File) (*sheet, error) {
	if j.interrupted != nil && j.interrupted() != nil {
		return nil, j.interrupted()
	}
	content, err := j.Volume.Read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s := &sheet{Loader: &j.Loader, name: name, content: content, searchBytes: searchEffort * len(content)}
	if name.Kind == disk.Side {
		s.walk(wal.Stretch{End: int64(len(content))})
	} else if err == nil {
		for _, stretch := range j.audit.Split(name.Number, content) {
			s.walk(stretch)
		}
	}
	// With a checkpoint, the keys are known to be at hand.
	if j.rebuilding && s.lacksKey != nil {
		return nil, s.lacksKey
	}
	if !j.seen[name] {
		j.seen[name] = true
		for _, fault := range s.faults {
			j.condemn(name, fault)
		}
		if s.torn {
			j.damaged[name] = true
		}
	}
	j.advance(int64(len(content)))
	return s, nil
}

// parse verifies the record at an offset, and each of its messages.
func (s *sheet) parse(offset, limit int) (record, error) {
	data, err := store.NextRecord(s.content[offset:limit])
	if err != nil {
		return record{}, err
	}
	r := record{offset: offset, end: offset + len(data), publish: data.IsPublish()}
	if r.publish {
		if err = s.measure(&r); err != nil && s.lacksKey == nil {
			s.lacksKey = s.CheckKey(r.key)
		}
	}
	return r, err
}

// measure counts the messages of a publish record.
func (s *sheet) measure(r *record) error {
	var head store.Publish
	packed, err := head.Parse(s.bytes(*r))
	if err != nil {
		return err
	}
	r.from, r.key = mark{head.Number, head.ID}, disk.KeyOf(packed)
	r.to = r.from
	return s.open(*r, func(p *store.Publish) (err error) {
		var m store.Message
		for rest := p.Messages; len(rest) > 0; {
			if rest, err = m.Parse(rest); err != nil {
				return err
			}
			// The subject of a failure notice must be one that can be published to.
			if r.broken && len(m.Notify) > 0 {
				if err := codec.CheckSubject(m.Notify); err != nil {
					return err
				}
			}
			r.to = mark{r.to.number + uint64(m.Subjects()), r.to.id + 1}
		}
		return nil
	})
}

func (s *sheet) bytes(r record) store.Record { return s.content[r.offset:r.end] }

// open lends a publish record, unpacked.
func (s *sheet) open(r record, use func(*store.Publish) error) error {
	var p store.Publish
	buffer, err := s.Unpack(s.bytes(r), &p)
	if err != nil {
		return err
	}
	defer buffer.Release()
	return use(&p)
}

// recordOf returns the intact record that holds a message, if it is where the index says.
func (s *sheet) recordOf(row store.Row) (r record, ok bool) {
	if row.Offset() < 0 || row.Offset() >= int64(len(s.content)) {
		return r, false
	}
	offset := int(row.Offset())
	if i, found := slices.BinarySearchFunc(s.records, offset, func(r record, offset int) int { return r.offset - offset }); found {
		r = s.records[i]
	} else if parsed, err := s.parse(offset, len(s.content)); err == nil {
		r, s.records = parsed, slices.Insert(s.records, i, parsed)
	}
	return r, !r.broken && r.from.atMost(mark{row.Number(), row.ID()}) && mark{row.Number() + 1, row.ID() + 1}.atMost(r.to)
}
