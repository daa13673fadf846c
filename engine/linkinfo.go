package engine

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/internal/dial"
)

const (
	linkSharesCall = "link-shares"
	// linkSharesTime is how long a list of links waits for another node's.
	linkSharesTime = time.Second
)

// linkShare is one broker's part in a link. In a cluster each node has its own.
type linkShare struct {
	Taken, Lost uint64
	Waiting     int
	// Down is why it has no connection, and Refusal why that stores nothing at present.
	Down, Refusal string
}

func (s *linkShare) add(other linkShare) {
	*s = linkShare{s.Taken + other.Taken, s.Lost + other.Lost, s.Waiting + other.Waiting, cmp.Or(s.Down, other.Down), cmp.Or(s.Refusal, other.Refusal)}
}

// share returns this broker's, of a link that may be nil.
func (live *liveLink) share() (s linkShare) {
	if live == nil {
		return s
	}
	s.Taken, s.Lost = live.Taken.Load(), live.Lost.Load()
	if r := live.remote; r != nil {
		s.Waiting = int(r.waiting.Load())
		if down := r.down.Load(); down != nil {
			s.Down = (*down).Error()
		}
		if refusal := r.refusal.Load(); refusal != nil {
			s.Refusal = refusal.Error()
		}
	} else if live.fault != nil {
		s.Down = live.fault.Error()
	}
	return s
}

// shares gives a link that has just been made at another node some time to connect from this one.
func (m *links) shares(ctx context.Context, _ mesh.ID, keys []catalog.Key) (shares []linkShare, _ error) {
	ctx, cancel := context.WithTimeout(ctx, linkSharesTime/2)
	defer cancel()
	for _, key := range keys {
		live := m.live(key)
		if live != nil && live.remote != nil {
			live.remote.awaitAttempt(ctx)
		}
		shares = append(shares, live.share())
	}
	return shares, nil
}

// describe leaves out the shares of the nodes that do not answer.
func (m *links) describe(ctx context.Context, all []*liveLink) (items []codec.Item) {
	keys, sums := make([]catalog.Key, len(all)), make([]linkShare, len(all))
	for i, live := range all {
		keys[i], sums[i] = live.stored.Key, live.share()
	}
	if node := m.broker.node; node != nil && len(all) > 0 {
		ctx, cancel := context.WithTimeout(ctx, linkSharesTime)
		defer cancel()
		var (
			asking sync.WaitGroup
			adding sync.Mutex
		)
		for _, id := range node.Mesh.Peers() {
			asking.Go(func() {
				shares, _ := mesh.Call[[]catalog.Key, []linkShare](ctx, node.Mesh, id, linkSharesCall, keys)
				adding.Lock()
				defer adding.Unlock()
				for i := range min(len(shares), len(sums)) {
					sums[i].add(shares[i])
				}
			})
		}
		asking.Wait()
	}
	for i, live := range all {
		items = append(items, codec.Item{Link: live.info(sums[i])})
	}
	return items
}

func (live *liveLink) info(sum linkShare) *codec.LinkInfo {
	info := &codec.LinkInfo{
		Link: codec.Link{From: live.From, To: live.To, Cost: live.Cost}, Name: live.stored.Name, Owner: live.owner(), State: codec.LinkUp,
		Lost: sum.Lost, Taken: sum.Taken, Waiting: sum.Waiting,
	}
	if live.Remote != "" {
		live.broker.withStore(func(c storage) {
			backlog, lost := c.LinkBacklog(live.Target.Name())
			info.Backlog, info.Lost = backlog, info.Lost+lost-min(live.lostBefore, lost)
		})
	}
	if live.remote != nil {
		info.Remote = dial.PublicURL(live.remote.servers)
	}
	switch err := checkRights(info.Owner, live.Rights.Load(), &live.Link); {
	case err != nil:
		info.State, info.Error = codec.LinkForbidden, err.Error()
	case sum.Down != "":
		info.State, info.Error = codec.LinkDown, sum.Down
	case sum.Refusal != "" && info.Owed > 0:
		info.State, info.Error = codec.LinkRefused, sum.Refusal
	}
	return info
}
