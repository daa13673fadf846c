package client_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/queue"
)

// starved is a script whose client has no credit, so all that it publishes waits in its backlog.
type starved struct {
	*script
	size, published int
}

func newStarved(t *testing.T, size int) *starved {
	s := &starved{script: newScript(t), size: size}
	s.Window = 0
	s.reconnect()
	return s
}

func (s *starved) reconnect() {
	s.Reconnect()
	s.answer(codec.TypePing)
}

func (s *starved) tell(patterns ...string) {
	var list codec.Ordered
	for _, pattern := range patterns {
		list.Patterns = codec.AppendSubject(list.Patterns, pattern)
	}
	s.Send(list.Append(nil))
	s.sync()
}

// publish numbers its messages from 0.
func (s *starved) publish(subject string, priority int, options ...client.PublishOption) {
	s.t.Helper()
	rig.Check(s.t, s.Client.Publish(rig.Context(s.t), subject, rig.Numbered(s.published, s.size), append(options, client.Priority(priority))...))
	s.published++
}

// wantOrder grants credit once priority acts, and reads the messages as they become whole.
func (s *starved) wantOrder(want ...int) {
	s.t.Helper()
	time.Sleep(2 * queue.JamTime)
	s.Send(codec.Credit{Window: 1 << 30}.Append(nil))
	var (
		got        []int
		unfinished codec.Reassembler[[]byte]
	)
	for len(got) < len(want) {
		switch frame := s.Next(); {
		case frame.Type().IsMessage():
			var e codec.Envelope
			body, err := e.Parse(frame)
			if rig.Check(s.t, err); e.Split {
				_, err = unfinished.Begin(&e)
				rig.Check(s.t, err)
			} else {
				got = append(got, rig.Number(body[len(body)-s.size:]))
			}
		case frame.Type() == codec.TypePacket:
			u, data, err := unfinished.Add(frame)
			rig.Check(s.t, err)
			if u.Kept = append(u.Kept, data...); u.Whole() {
				body := unfinished.End(u)
				got = append(got, rig.Number(body[len(body)-s.size:]))
			}
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("they left in the order %v, want %v", got, want)
	}
}

func TestWhatMayOvertakeInTheBacklog(t *testing.T) {
	for name, scenario := range map[string]func(*starved){
		"all, without an ordered subscription": func(s *starved) {
			s.publish("o.a", 1)
			s.publish("o.a", 9)
			s.wantOrder(1, 0)
		},
		"no ordered message another, but the rest those": func(s *starved) {
			s.tell("o.*")
			s.publish("o.a", 1)
			s.publish("o.b", 15)
			s.publish("free", 15)
			s.publish("free", 2)
			s.publish("o.a", 9, client.TTL(time.Hour))
			s.wantOrder(2, 3, 0, 1, 4)
		},
		"an ordered message the rest, as far as those before it do": func(s *starved) {
			s.tell("o.*")
			s.publish("free", 1)
			s.publish("free", 7)
			s.publish("o.a", 5)
			s.publish("o.a", 9)
			s.wantOrder(1, 2, 3, 0)
		},
		"nothing that was waiting when its subscription came": func(s *starved) {
			s.publish("free", 1, client.AlsoTo("o.a"))
			s.tell("o.*")
			s.publish("o.a", 9)
			s.wantOrder(0, 1)
		},
		"all that was waiting when another subscription came": func(s *starved) {
			s.publish("free", 1)
			s.publish("free", 9)
			s.tell("o.*")
			s.wantOrder(1, 0)
		},
		"none of the same priority after the subscription has gone": func(s *starved) {
			s.tell("o.*")
			s.publish("o.a", 1)
			s.publish("o.a", 9)
			s.tell()
			s.publish("o.a", 9)
			s.publish("o.a", 15)
			s.wantOrder(0, 1, 3, 2)
		},
		"none of the same priority on a further subject": func(s *starved) {
			s.tell("o.*")
			s.publish("o.a", 1)
			s.publish("o.a", 9, client.AlsoTo("free"))
			s.publish("free", 9)
			s.wantOrder(0, 1, 2)
		},
		"nothing from before a reconnect, though the subscriber is not back": func(s *starved) {
			s.tell("o.*")
			s.publish("o.a", 1)
			s.publish("o.a", 9)
			s.reconnect()
			s.publish("o.a", 9)
			s.publish("o.a", 15)
			s.wantOrder(0, 1, 3, 2)
		},
	} {
		t.Run(name+", small", func(t *testing.T) { scenario(newStarved(t, 8)) })
		t.Run(name+", split", func(t *testing.T) { scenario(newStarved(t, 10_000)) })
	}
}

func TestAnUrgentOrderedMessageWaitsForRoomWithThoseBeforeIt(t *testing.T) {
	s := newStarved(t, 300<<10)
	s.tell("o")
	s.publish("o", 1)
	ctx := rig.Context(t)
	done := aside(func() error { return s.Client.Publish(ctx, "o", rig.Numbered(2, s.size), client.Priority(9)) })
	select {
	case err := <-done:
		t.Fatalf("it was let into a full backlog: %v", err)
	case <-time.After(20 * time.Millisecond):
	}
	s.publish("free", 9)
	s.wantOrder(1, 0, 2)
	rig.Check(t, receive(t, done))
}
