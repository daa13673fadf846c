package partition

import (
	"bytes"
	"encoding/json"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// noticesMayGo reports whether failure notices are due and have room. They have
// half of the headroom, as a full store is one of the things that they tell of.
// The caller holds the lock.
func (p *Partition) noticesMayGo() bool {
	return len(p.State.Notices) > 0 && p.diskFull.Load() == nil && p.used() < p.ceiling()+p.headroom()/2
}

// stageNotices publishes some of them.
func (p *Partition) stageNotices() {
	if !p.noticesMayGo() {
		return
	}
	for due, end := p.State.Notices, len(p.batch.entry)+int(min(RecordBytes*16, p.headroom()/8)); len(due) > 0 && len(p.batch.entry) < end; {
		first := &due[0]
		record := store.Publish{Space: first.Space, User: []byte(first.User), Heard: p.audience.Hears(first.Space, first.To)}
		for ; len(due) > 0 && len(record.Messages) < RecordBytes && bytes.Equal(due[0].Space, first.Space) && bytes.Equal(due[0].To, first.To) && due[0].User == first.User; due = due[1:] {
			record.Messages, record.Notices = appendNotice(record.Messages, &due[0]), record.Notices+1
		}
		p.stage(nil, record.Notices, record.Notices, &record)
	}
}

func appendNotice(dst []byte, notice *store.Notice) []byte {
	payload, _ := json.Marshal(notice.Notice) // which has nothing that JSON lacks
	e := codec.Envelope{
		Address: notice.To, Class: codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority), Hold: true, BodyBytes: len(payload),
	}
	return append(e.Append(dst), payload...)
}
