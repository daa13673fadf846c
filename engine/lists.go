package engine

import (
	"iter"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
)

// surveyStep is how many connections, subscriptions or subjects a list looks at in one turn of a loop.
const surveyStep = 2048

// orders has the order of the lists that are being read. The store keeps that of its own.
type orders struct {
	names         paging.Memo[listKey, struct{}]
	namespaces    paging.Memo[listKey, *codec.NamespaceInfo]
	connections   paging.Memo[listKey, *conn]
	subscriptions paging.Memo[listKey, *subscription]
}

// listKey has all that decides which items an order has.
type listKey struct {
	operation  codec.Operation
	namespace  codec.Namespace
	match      string
	connection uint32
}

// listBegun returns when the connection began the list that a request goes on with. No order from before that will do.
func (c *conn) listBegun(request *codec.Admin) time.Time {
	k := c.custody
	if k.lists == nil {
		k.lists = map[codec.Operation]time.Time{}
	}
	if request.After == "" || k.lists[request.Operation].IsZero() {
		k.lists[request.Operation] = time.Now()
	}
	return k.lists[request.Operation]
}

// namesAfter yields in order those of all that follow a request's. Some may be gone by now.
func (r requester) namesAfter(request *codec.Admin, namespace codec.Namespace, all func() []string) iter.Seq2[string, struct{}] {
	return r.loop.broker.orders.names.After(listKey{operation: request.Operation, namespace: namespace}, request.After, r.begun, func(page *paging.Page[struct{}]) {
		for _, name := range all() {
			page.Add(name, struct{}{})
		}
	})
}

// survey visits all that each loop yields, on that loop. It takes many turns, between which
// that may change, so that no list holds up messages.
func survey[T any](b *Broker, all func(*loop) iter.Seq[T], visit func(T)) {
	for _, l := range b.loops {
		step, stop := iter.Pull(func(pause func(struct{}) bool) {
			visited := 0
			for item := range all(l) {
				visit(item)
				if visited++; visited%surveyStep == 0 && !pause(struct{}{}) {
					return
				}
			}
		})
		for more := true; more; {
			more = false
			b.onLoop(l, func(*loop) { _, more = step() })
		}
		stop()
	}
}

// describeOnLoops makes a page of the first in an order that have not ended, each on its own loop.
func describeOnLoops[T any](b *Broker, limit int, order iter.Seq2[string, T], loopOf func(T) *loop, describe func(cursor string, value T) *codec.Item) (items []codec.Item) {
	type entry struct {
		cursor string
		value  T
		item   *codec.Item // nil if it has ended
	}
	var batch []entry
	flush := func() {
		b.onEachLoop(func(l *loop) {
			for i := range batch {
				if e := &batch[i]; loopOf(e.value) == l {
					e.item = describe(e.cursor, e.value)
				}
			}
		})
		for _, e := range batch {
			if e.item != nil && len(items) < limit {
				items = append(items, *e.item)
			}
		}
		batch = batch[:0]
	}
	for cursor, value := range order {
		if batch = append(batch, entry{cursor: cursor, value: value}); len(batch) == limit {
			if flush(); len(items) == limit {
				return items
			}
		}
	}
	flush()
	return items
}
