//go:build system

package faults

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

// session is a client that keeps its side of a stored session, as the specification asks of it.
type session struct {
	t      *testing.T
	dialer mqtttest.Dialer
	id     string
}

// newSession has the broker store a session, with subscriptions at QoS 2.
func newSession(t *testing.T, d mqtttest.Dialer, id string, filters ...string) session {
	t.Helper()
	c := d.Connect(t, storedSession(id))
	for _, filter := range filters {
		c.Subscribe(filter, 2)
	}
	c.Disconnect()
	return session{t, d, id}
}

// keep talks on one connection after another, until that succeeds or ctx ends.
func (s session) keep(ctx context.Context, talk func(*mqtttest.Client) error) {
	err := s.resume(ctx, talk)
	for ; isBroken(err) && ctx.Err() == nil; err = s.resume(ctx, talk) {
		time.Sleep(5 * time.Millisecond)
	}
	if err != nil && ctx.Err() == nil {
		s.t.Errorf("%s: %v", s.id, err)
	}
}

func (s session) resume(ctx context.Context, talk func(*mqtttest.Client) error) error {
	c, err := s.dialer.TryDial(s.t)
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, c.Close)()
	if err := send(c, storedSession(s.id)); err != nil {
		return err
	}
	if p, err := c.Read(); err != nil {
		return err
	} else if !p.SessionPresent {
		return fmt.Errorf("the session is gone: %v", p)
	}
	return talk(c)
}

func send(c *mqtttest.Client, p mqtttest.Packet) error {
	_, err := c.Write(p.Encode(c.Version))
	return err
}

// A step is how far a message has come with its publisher.
type step int

const (
	unanswered step = iota
	released        // PUBREC has come, and PUBCOMP has not
	accepted
	rejected
)

const (
	quotaExceeded = 0x97
	unknownID     = 0x92
)

// sender publishes numbered messages a window at a time, on the topic that is its ID.
type sender struct {
	session
	qos          byte
	size, window int
	steps        []step
	// open counts the messages of the last window that have a step left.
	open atomic.Int64
}

// talk resends what is open, and goes on until it is halted and nothing is.
func (s *sender) talk(c *mqtttest.Client, halted *atomic.Bool) error {
	for again := s.open.Load() > 0; again || !halted.Load(); again = false {
		if !again {
			s.steps = append(s.steps, make([]step, s.window)...)
			s.open.Store(int64(s.window))
		}
		if err := s.sendWindow(c, again); err != nil {
			return err
		}
		for s.open.Load() > 0 {
			if err := s.readAnswer(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *sender) lastWindow() []int { return rig.Span(len(s.steps)-s.window, len(s.steps)) }

func (s *sender) sendWindow(c *mqtttest.Client, again bool) error {
	var window []byte
	for _, n := range s.lastWindow() {
		p := numbered(s.id, s.qos, n, s.size)
		if p.Dup = again; s.steps[n] == released {
			p.Type = mqtttest.Pubrel
		}
		if s.steps[n] < accepted {
			window = append(window, p.Encode(c.Version)...)
		}
	}
	_, err := c.Write(window)
	return err
}

func (s *sender) readAnswer(c *mqtttest.Client) error {
	p, err := c.Read()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(s.lastWindow(), func(n int) bool { return packetID(n) == p.ID })
	if i < 0 {
		return fmt.Errorf("got %v, which answers nothing", p)
	}
	at := &s.steps[len(s.steps)-s.window+i]
	isFirstAnswer := *at == unanswered && p.Type == []mqtttest.Type{1: mqtttest.Puback, 2: mqtttest.Pubrec}[s.qos]
	switch {
	case isFirstAnswer && p.Code == quotaExceeded:
		*at = rejected
	case isFirstAnswer && p.Code < 0x80 && s.qos == 2:
		*at = released
		return send(c, mqtttest.Packet{Type: mqtttest.Pubrel, ID: p.ID})
	case isFirstAnswer && p.Code < 0x80, *at == released && p.Type == mqtttest.Pubcomp && (p.Code == 0 || p.Code == unknownID):
		*at = accepted
	default:
		return fmt.Errorf("got %v for a message at step %d", p, *at)
	}
	s.open.Add(-1)
	return nil
}

// receiver notes each message that a client would hand to its user.
type receiver struct {
	session
	// unreleased has the IDs of the QoS 2 messages whose PUBREL has not come. One that comes again meanwhile is not new.
	unreleased map[uint16]bool

	mu      sync.Mutex
	numbers map[string][]int // by topic; -1 for a payload that is not a numbered one
}

func newReceiver(s session) *receiver {
	return &receiver{session: s, unreleased: map[uint16]bool{}, numbers: map[string][]int{}}
}

// follow receives until stop is called, or the test ends.
func (r *receiver) follow() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var following sync.WaitGroup
	following.Go(func() { r.keep(ctx, r.talk) })
	r.t.Cleanup(following.Wait)
	return func() {
		cancel()
		following.Wait()
	}
}

func (r *receiver) talk(c *mqtttest.Client) error {
	for {
		p, err := c.Read()
		if err != nil {
			return err
		}
		answer := mqtttest.Packet{ID: p.ID}
		switch {
		case p.Type == mqtttest.Publish && p.QoS == 1:
			r.note(p)
			answer.Type = mqtttest.Puback
		case p.Type == mqtttest.Publish && p.QoS == 2:
			if !r.unreleased[p.ID] {
				r.note(p)
			}
			r.unreleased[p.ID], answer.Type = true, mqtttest.Pubrec
		case p.Type == mqtttest.Pubrel:
			delete(r.unreleased, p.ID)
			answer.Type = mqtttest.Pubcomp
		default:
			return fmt.Errorf("got %v", p)
		}
		if err := send(c, answer); err != nil {
			return err
		}
	}
}

func (r *receiver) note(p mqtttest.Packet) {
	n := -1
	if isNumbered(p.Payload) {
		n = rig.Number(p.Payload)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.numbers[p.Topic] = append(r.numbers[p.Topic], n)
}

func (r *receiver) of(s *sender) []int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.numbers[s.id])
}
