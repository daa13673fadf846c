package relay

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/courier"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// A durable is in every partition. Its home is asked first, and alone says who may have it and whether it is new.

// join is a member's way into its durable or session, first and with each new leader.
type join struct {
	request courier.Request
	// task is nil once it has been answered. A member that has to wait to leave has said how.
	task    *task
	leaving *leaving
	// asked is the partitions that have been, and in those that have it. Busy are to be asked again.
	asked, in, busy set
	// owns says that the home has agreed, and found that it had the durable before.
	owns, found bool
	// askedAgain is as in an errand.
	askedAgain bool
	// session is what the partitions have said of a stored one so far.
	session *courier.Session
	// lost is what they have said of the durable's losses meanwhile.
	lost store.Losses
	// ousted says that one of them has refused to let the session go on.
	ousted bool
	// changing counts the session's notes that several partitions have yet to answer.
	changing int
}

func (f *front) join(r *courier.Request) {
	var m *member
	if r.Kind == courier.ToJoin {
		m = f.subscriptionOf(r.Consumer)
		m.home = store.Home([]byte(m.terms.Durable), len(f.stays))
	} else {
		m = f.memberOf(r.Subscriber, r.Client)
		m.isSession, m.home = true, store.Home([]byte(r.Session.Name), len(f.stays))
	}
	if m.client.Only != nil {
		m.home = *m.client.Only
	}
	m.join = &join{request: *r, task: m.client.begin()}
	m.client.changes++
	f.announce(m)
	f.joining[m] = struct{}{}
	f.pursueJoin(m)
}

// pursueJoin asks the partitions that can be asked, and answers the client once that is due.
func (f *front) pursueJoin(m *member) {
	j, wanted := m.join, m.scope
	if j.task != nil && !j.owns {
		wanted = only(m.home)
	}
	for p := range (wanted &^ j.asked).all() {
		if f.ask(p, m.client, m, m.joinRequest(p)) {
			j.asked |= only(p)
		}
	}
	if j.task == nil {
		if j.leaving != nil {
			f.leave(m, *j.leaving)
		} else if j.busy == 0 {
			delete(f.joining, m)
		}
		return
	}
	var refusal error
	for p := range (wanted &^ j.in).all() {
		if !f.hasGivenUp(p) {
			return
		}
		refusal = errNoLeader(p)
	}
	// A durable that was there before has its messages kept where it cannot be joined yet.
	// A session cannot do without any of its exchanges, but a client that wants nothing stored can stream meanwhile.
	if terms := j.request.Session; j.found && !m.isSession || terms.Clean && !terms.Keep {
		refusal = nil
	}
	f.conclude(m, refusal)
}

// joinRequest returns what a partition is asked.
func (m *member) joinRequest(partition int) courier.Request {
	j := m.join
	if !m.isSession || j.task != nil && !j.owns {
		return j.request
	}
	terms := j.request.Session
	terms.Will, terms.Keep, terms.Clean = store.Will{}, m.isLasting(), j.session == nil || !j.session.Present
	if terms.Resumes = j.task == nil || partition == m.home; terms.Resumes {
		terms.Keep, terms.Clean = j.session != nil, false
	}
	if partition == m.home {
		terms.Will.ID = j.request.Session.Will.ID
	} else if j.session != nil {
		terms.Name, terms.Former, terms.Filters = j.session.Name, "", j.session.Filters
	}
	return courier.Request{Kind: courier.ToOpenSession, Details: &courier.Details{Session: terms}}
}

// isLasting reports whether a session is stored for more than its will, which only its home needs.
func (m *member) isLasting() bool {
	j := m.join
	return j.session != nil && (j.session.Present || j.request.Session.Expiry != time.Millisecond)
}

func (f *front) joined(m *member, partition int, news *joined) {
	j, isHome := m.join, partition == m.home
	switch {
	case !isHome && errors.Is(news.refusal, codec.CodeInUse): // its last member's leaving is on the way
		j.busy, f.joining[m] = j.busy|only(partition), struct{}{}
	case news.refusal != nil && j.task != nil:
		j.owns = j.owns || errors.Is(news.refusal, codec.CodeRetriesExhausted)
		f.conclude(m, news.refusal)
	case news.refusal != nil:
		j.owns = errors.Is(news.refusal, codec.CodeRetriesExhausted)
		f.end(m, news.refusal)
	default:
		if j.in |= only(partition); j.task != nil {
			f.noteJoined(m, partition, news)
		}
		f.sendVerdicts(m.client, 0)
		f.pursueJoin(m)
	}
}

// noteJoined adds a partition's answer to those of a join that is under way.
func (f *front) noteJoined(m *member, partition int, news *joined) {
	j, isFirst := m.join, !m.join.owns
	if isFirst {
		j.owns, j.found = true, news.found
	}
	if s := news.session; s != nil {
		exchanges := s.Exchanges
		if isFirst {
			j.session, s.Exchanges = s, nil
			m.consumer = m.client.NewConsumer(m.subscriber, codec.Terms{Durable: s.Name})
		}
		for i := 0; j.session != nil && i < len(exchanges); i++ {
			x := exchanges[i]
			if x.Number = codec.InPartition(partition, x.Number); !slices.Contains(j.session.Exchanges, x) {
				j.session.Exchanges = append(j.session.Exchanges, x)
			}
		}
	}
	if isFirst && m.isSession && !m.isLasting() && !news.found {
		m.scope = only(m.home)
	}
}

// conclude answers a join. What has come for the member meanwhile follows that.
func (f *front) conclude(m *member, refusal error) {
	j, t := m.join, m.join.task
	if j.task = nil; m.isSession && !m.isLasting() {
		m.scope = only(m.home)
	}
	how := leaving{inGoodOrder: true, Closing: courier.Closing{Lost: true, SeesToWill: true}}
	switch {
	case !m.isSession:
		m.tell(func() { m.subscriber.Joined(j.request.Token, refusal) })
	case refusal != nil:
		if j.session != nil { // The client is to find neither a session that it has not had, nor its will published.
			how.Ends, how.Lost = !j.session.Present, j.session.Present
			f.note(j.session.AppendWill(nil, store.Will{ID: j.request.Session.Will.ID}), &partition.Proposal{Count: 1, Partition: m.home})
		}
		m.tell(func() { j.request.Opened(nil, refusal) })
	default:
		f.tellOpened(m)
	}
	// The loop routes the subscription first, which the barriers behind it must cover.
	m.tell(func() { f.post(mail{call: func() { f.finish(m.client, t) }}) })
	switch {
	case refusal != nil:
		undo := j.owns && !m.isSession && undoes(refusal, !j.found, j.askedAgain)
		j.owns, j.leaving = j.owns && !undo, nil
		if f.leave(m, how); undo {
			f.removeDurable(m.client, m.terms.Durable, m.scope)
		}
	case j.leaving != nil:
		f.sendVerdicts(m.client, 0)
		f.leave(m, *j.leaving)
	default:
		m.tellLosses(j.lost)
		f.release(m)
		f.sendVerdicts(m.client, 0)
		f.pursueJoin(m)
	}
}

func (f *front) tellOpened(m *member) {
	j := m.join
	var opened *courier.Session
	if j.session != nil {
		opened, f.sessions[m.client.Connection] = new(*j.session), m
		opened.Consumer = m.consumer
		slices.SortFunc(opened.Exchanges, func(a, b store.Exchange) int { return cmp.Compare(a.Number, b.Number) })
		j.session.Filters, j.session.Exchanges = nil, nil // which the connection changes from now on
	}
	m.tell(func() { j.request.Opened(opened, nil) })
}
