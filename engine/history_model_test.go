package engine_test

import (
	"bytes"
	"errors"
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
	// fleeting says that it has a short TTL.
	fleeting bool
	// retried says that a refusal of it may have been lost with a connection. Its resend is then stored behind later ones.
	retried bool
}

func (p *posting) matches(pattern string) bool {
	return codec.AppendSubject(nil, pattern).Matches(codec.AppendSubject(nil, p.subject))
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
	conn *client.Conn
	name string
	// first is the first message that was published after it joined.
	first int
	// cutOff says that its connection has broken since.
	cutOff bool
	// lastID has the newest ID of each line. A replay has one for all priorities.
	lastID map[line]uint64
}

// line is what keeps its order: a priority, and in a cluster a subject too.
type line struct {
	priority int
	subject  string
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
	// buries says that there are dead letters, whose delivery count starts afresh.
	buries bool
	// handled has the members that have handled a debt, and fresh those debts that one of them took for new.
	handled map[debt][]*member
	fresh   map[debt]bool
}

func (a *account) lineOf(p *posting) line {
	if rig.Nodes(a.t) > 1 {
		return line{p.priority, p.subject}
	}
	return line{priority: p.priority}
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
	line := a.lineOf(p)
	switch {
	case to.replay:
		line.priority = 0
	case p.queued:
		d.creditor = theQueues
	case to.durable != "":
		d.creditor = to.durable
	}
	if d.creditor != theQueues && !to.shared && m.Deliveries() == 1 {
		if m.ID() <= to.lastID[line] {
			complain("behind a higher ID")
		}
		to.lastID[line] = m.ID()
	}
	for _, earlier := range a.handled[d] {
		if earlier.conn == to.conn {
			complain("after its client had handled it, as " + earlier.name)
		}
	}
	if m.Deliveries() == 1 && a.fresh[d] && (d.creditor != theQueues || !a.buries) {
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
		if p := a.postings[n]; p.confirmation.ID() != 0 && !p.fleeting && due(p) && len(a.handled[debt{creditor, n}]) == 0 {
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

// wantStoredInOrder checks that the IDs of each publisher and line rise.
func (a *account) wantStoredInOrder() {
	type source struct {
		publisher int
		line
	}
	last := map[source]uint64{}
	for n, p := range a.postings {
		if line, id := (source{p.publisher, a.lineOf(p)}), p.confirmation.ID(); id != 0 && !p.retried {
			if id <= last[line] {
				a.t.Errorf("number %d (%+v) is stored before an earlier one", n, *p)
			}
			last[line] = id
		}
	}
}
