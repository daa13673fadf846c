package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// posting is a message of a random history. Its payload has its place among all.
type posting struct {
	subject                   string
	publisher, priority, size int
	queued                    bool
	confirmation              *client.Confirmation
}

func (p *posting) matches(pattern string) bool {
	return codec.Address(codec.AppendSubject(nil, pattern)).Matches(codec.AppendSubject(nil, p.subject))
}

// role is what a subscription is. All but a replay are also workers at the queues.
type role struct {
	pattern, durable string
	shared, replay   bool
}

// member is a subscription of a random history.
type member struct {
	role
	*client.Subscription
	name string
	// first is the first message that was published after it joined.
	first int
	// cutOff says that its connection has broken since.
	cutOff bool
	// last is the newest number of each publisher and priority, and lastID a replay's newest ID.
	last   map[[2]int]int
	lastID uint64
}

// debt is a message as it is due to a durable, to the queues, or to one member.
type debt struct {
	creditor string
	number   int
}

const theQueues = "the queues"

// account is the naive model: all that was published, and who has handled it.
type account struct {
	t        *testing.T
	mu       sync.Mutex
	postings []*posting
	// handled has the members that have handled a debt, and fresh those debts that one of them took for new.
	handled map[debt][]*member
	fresh   map[debt]bool
}

// observe checks a delivery, and notes it if the handler is going to succeed.
func (a *account) observe(to *member, m *client.Message, succeeds bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	n := rig.Number(m.Data)
	p, d := a.postings[n], debt{to.name, n}
	complain := func(what string) {
		a.t.Errorf("%s got number %d (%+v, delivery %d) %s", to.name, n, *p, m.Deliveries(), what)
	}
	if m.Subject() != p.subject || m.Priority() != p.priority || !bytes.Equal(m.Data, rig.Numbered(n, p.size)) {
		complain("with other contents")
	}
	if !p.matches(to.pattern) {
		complain("without asking for it")
	}
	switch {
	case to.replay:
		if m.ID() <= to.lastID {
			complain("behind a higher ID")
		}
		to.lastID = m.ID()
	case p.queued:
		d.creditor = theQueues
	case to.durable != "":
		d.creditor = to.durable
	}
	if line := [2]int{p.publisher, p.priority}; d.creditor != theQueues && !to.shared && m.Deliveries() == 1 {
		if last, known := to.last[line]; known && n <= last {
			complain(fmt.Sprint("behind number ", last))
		}
		to.last[line] = n
	}
	for _, earlier := range a.handled[d] {
		if earlier == to {
			complain("after handling it")
		}
	}
	if m.Deliveries() == 1 && a.fresh[d] {
		complain("as new, like " + a.handled[d][0].name)
	}
	if succeeds || d.creditor == to.name {
		a.handled[d], a.fresh[d] = append(a.handled[d], to), a.fresh[d] || m.Deliveries() == 1
	}
}

// missing returns the stored messages within a span that are due to a creditor, and that it has not handled.
func (a *account) missing(creditor string, first, end int, due func(*posting) bool) (numbers []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for n := first; n < end; n++ {
		if p := a.postings[n]; p.confirmation.ID() != 0 && due(p) && len(a.handled[debt{creditor, n}]) == 0 {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

// wantOnlyStored checks, once all outcomes are known, that nobody has had a message that was refused.
func (a *account) wantOnlyStored() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for d := range a.handled {
		if err := a.postings[d.number].confirmation.Wait(a.t.Context()); err != nil && !errors.Is(err, client.ErrUnknownOutcome) {
			a.t.Errorf("%s got number %d, which was refused: %v", d.creditor, d.number, err)
		}
	}
}
