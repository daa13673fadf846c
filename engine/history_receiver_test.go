package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// receiver is a client of a random history, behind a network of its own.
type receiver struct {
	*client.Conn
	h       *history
	proxy   *rig.Proxy
	members []*member
	// gate is locked while it is paused.
	gate           sync.RWMutex
	paused, silent bool
}

func (r *receiver) connect() {
	r.Conn = rig.Connect(r.h.t, r.proxy.Addr(), client.PacketSize(pick(r.h, 500, 3072, 7168)))
}

func (r *receiver) pause() {
	if !r.paused {
		r.paused = true
		r.gate.Lock()
	}
}

func (r *receiver) silence() {
	r.silent = true
	pick(r.h, r.proxy.Mute, r.proxy.Deafen, r.proxy.Silence)()
}

func (r *receiver) cut() {
	r.proxy.Cut()
	r.proxy.Mend()
	r.silent = false
	r.noteBreak()
}

func (r *receiver) noteBreak() {
	for _, m := range r.members {
		m.cutOff = true
	}
}

// recover ends a pause and a silence.
func (r *receiver) recover() {
	if r.silent {
		r.cut()
	}
	if r.paused {
		r.paused = false
		r.gate.Unlock()
	}
}

// ready is recover that waits for a connection that works.
func (r *receiver) ready() {
	r.recover()
	rig.Until(r.h.t, "the client is connected", func() bool { return errorOf(r.Store(r.h.ctx)) == nil })
}

// join subscribes with a handler that fails or defers a share of its messages.
func (r *receiver) join(as role, failures float64) {
	h := r.h
	r.ready()
	h.joined++
	m := &member{role: as, conn: r.Conn, name: fmt.Sprintf("member %d %+v", h.joined, as), first: len(h.postings), lastID: map[line]uint64{}}
	var options []client.SubscribeOption
	for _, o := range []struct {
		wanted bool
		option client.SubscribeOption
	}{
		{as.durable != "", client.Durable(as.durable)},
		{as.shared, client.Shared()},
		{as.replay, client.FromStart()},
		{!as.replay && h.random.IntN(3) == 0, client.Prefetch(pick(h, 1, 7, 1000))},
	} {
		if o.wanted {
			options = append(options, o.option)
		}
	}
	random := rand.New(rand.NewPCG(h.random.Uint64(), 0))
	var err error
	m.Subscription, err = r.Subscribe(h.ctx, as.pattern, func(message *client.Message) error {
		r.gate.RLock()
		defer r.gate.RUnlock()
		if random.IntN(20) == 0 {
			_ = message.Extend() // which fails once the subscription has ended
		}
		succeeds := message.Deliveries() > 3 || random.Float64() >= failures // so that no pause gets long
		switch h.observe(m, message, succeeds); {
		case succeeds:
			return nil
		case random.IntN(2) == 0:
			_ = message.Refuse(time.Duration(random.IntN(3)) * 10 * time.Millisecond) // the error below stands in for it
		}
		return errHandler
	}, options...)
	if !errors.Is(err, client.ErrInUse) {
		rig.Check(h.t, err)
		r.members = append(r.members, m)
	}
}

// take returns a member that is to leave, or nil.
func (r *receiver) take() *member {
	if len(r.members) == 0 {
		return nil
	}
	r.ready()
	i := r.h.random.IntN(len(r.members))
	m := r.members[i]
	r.members = slices.Delete(r.members, i, i+1)
	return m
}

func (r *receiver) unsubscribe() {
	if m := r.take(); m != nil {
		rig.Check(r.h.t, m.Unsubscribe(r.h.ctx))
	}
}

// drain also checks that a member which is owed nothing has had all the same, or been told.
func (r *receiver) drain() {
	h, m := r.h, r.take()
	if m == nil {
		return
	}
	h.awaitOutcomes()
	rig.Check(h.t, m.Drain(h.ctx))
	first := m.first
	switch {
	case m.replay && h.roomy:
		first = 0
	case m.durable != "" || m.cutOff:
		return
	}
	missing := h.missing(m.name, first, len(h.postings), func(p *posting) bool { return p.matches(m.pattern) && (m.replay || !p.queued) })
	if lost := m.Lost(); uint64(len(missing)) > lost || h.roomy && !h.expires && !m.cutOff && lost > 0 {
		h.t.Errorf("%s is told of %d losses, and misses %v", m.name, lost, missing)
	}
}

// replace ends the client as a crash would, and starts another.
func (r *receiver) replace() {
	r.proxy.Cut()
	r.recover()
	r.proxy.Mend()
	_ = r.Close() // which may find the connection broken
	r.members = nil
	r.connect()
}
