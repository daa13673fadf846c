package partition

import (
	"encoding/json"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

const noticesPerCommit = 1024

// stageNotices publishes the failure notices that are due. They pass the store's
// limit, as a full store is one of the things that they tell of.
func (p *Partition) stageNotices() {
	if p.diskFull.Load() != nil {
		return
	}
	for _, notice := range p.State.Notices[:min(len(p.State.Notices), noticesPerCommit)] {
		payload, _ := json.Marshal(notice.Notice) // which has nothing that JSON lacks
		e := codec.Envelope{
			Address: notice.To, Class: codec.NewClass(codec.Persistent, codec.MaxQoS, codec.MinPriority), Hold: true, BodyBytes: len(payload),
		}
		p.stage(nil, 1, 1, &store.Publish{
			Space: notice.Space, Heard: p.audience.Hears(notice.Space, notice.To), Notices: 1, Messages: append(e.Append(nil), payload...),
		})
	}
}
