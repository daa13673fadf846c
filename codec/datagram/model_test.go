package datagram_test

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/codec/datagram"
)

// reader reads a delivered stream as a client or a broker does, and holds it against its script.
type reader struct {
	t      *testing.T
	script *script

	origin     codec.Origin
	unfinished codec.Reassembler[message]
	messages   []message
	// settled counts the non-persistent messages that came or were reported lost.
	settled   map[account]int
	dataBytes int
	limit     uint64
	pings     []uint32
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func framesOf(stream []byte) (frames []codec.Frame) {
	for len(stream) > 0 {
		frames = append(frames, codec.First(stream))
		stream = stream[len(frames[len(frames)-1]):]
	}
	return frames
}

func (r *reader) read(frame codec.Frame) {
	switch t := frame.Type(); {
	case t == codec.TypePatch:
		patch := must(codec.ParsePatch(frame))
		if r.dataBytes += int(patch.Bytes); len(patch.Frame) > 0 {
			r.readData(patch.Frame)
		}
	case t.IsData():
		r.dataBytes += len(frame)
		r.readData(frame)
	case t == codec.TypeLost:
		lost := must(codec.ParseLost(frame))
		r.settled[account{lost.Subscription, lost.Token}] += int(lost.Count)
	case t == codec.TypeCredit:
		r.limit = max(r.limit, must(codec.ParseCredit(frame)).Limit())
	default:
		r.pings = append(r.pings, must(codec.ParsePing(frame)).Token)
		for a, sent := range r.tally(int(r.pings[len(r.pings)-1])) {
			if r.settled[a] < sent {
				r.t.Fatalf("a PING overtook news of %+v: %d sent before it, %d settled", a, sent, r.settled[a])
			}
		}
	}
}

func (r *reader) readData(frame codec.Frame) {
	switch frame.Type() {
	case codec.TypeOrigin:
		r.origin = must(codec.ParseOrigin(frame))
	case codec.TypeAbort:
		must(r.unfinished.Abort(frame))
	case codec.TypePacket:
		u, data, err := r.unfinished.Add(frame)
		if must(u, err).Kept.body += string(data); u.Whole() {
			r.deliver(r.unfinished.End(u))
		}
	default:
		var e codec.Envelope
		body := must(e.Parse(frame))
		m := message{r.origin, e.Token, e.Class.Persistent(), string(body)}
		if r.script.isBroker {
			r.origin.ID++
		}
		if e.Split {
			must(r.unfinished.Begin(&e)).Kept = m
		} else {
			r.deliver(m)
		}
	}
}

func (r *reader) deliver(m message) {
	if r.messages = append(r.messages, m); !m.persistent {
		r.settled[r.script.accountOf(m)]++
	}
}

// tally counts the non-persistent ones among the script's first messages.
func (r *reader) tally(messages int) map[account]int {
	counts := map[account]int{}
	for _, m := range only(false, r.script.finished[:messages]) {
		counts[r.script.accountOf(m)]++
	}
	return counts
}

func check(t *testing.T, s *script, delivered []byte) {
	r := &reader{t: t, script: s, settled: map[account]int{}}
	for _, frame := range framesOf(delivered) {
		r.read(frame)
	}
	var pings []uint32
	for _, frame := range framesOf(s.stream) {
		if frame.Type() == codec.TypePing {
			pings = append(pings, must(codec.ParsePing(frame)).Token)
		}
	}
	if !slices.Equal(r.pings, pings) || !slices.Equal(only(true, r.messages), only(true, s.finished)) {
		t.Fatal("control frames or persistent messages are missing, repeated, changed or out of order")
	}
	sent := only(false, s.finished)
	for _, m := range only(false, r.messages) {
		i := slices.Index(sent, m)
		if i < 0 {
			t.Fatalf("a message of %d bytes from %+v is repeated, changed or out of order", len(m.body), m.origin)
		}
		sent = sent[i+1:]
	}
	if want := r.tally(len(s.finished)); !maps.Equal(r.settled, want) {
		t.Fatalf("delivered and lost add up to %v, and not to %v", r.settled, want)
	}
	if r.dataBytes != s.dataBytes || r.limit != s.limit || len(r.unfinished.All()) > 0 {
		t.Fatalf("%d of %d bytes counted, limit %d of %d, %d messages unfinished", r.dataBytes, s.dataBytes, r.limit, s.limit, len(r.unfinished.All()))
	}
}

// converse plays a script in each direction, in writes that end anywhere if ragged is set.
func converse(n *network, ragged bool) (scripts [2]*script) {
	scripts = [2]*script{newScript(n.random, true), newScript(n.random, false)}
	var written [2]int
	for range 200 {
		from := n.random.IntN(2)
		s := scripts[from]
		for range n.random.IntN(8) {
			s.extend()
		}
		end := len(s.stream)
		if ragged {
			end -= n.random.IntN(end - written[from] + 1)
		}
		n.ends[from].Write(s.stream[written[from]:end])
		for written[from] = end; n.chance(0.5); {
			n.step()
		}
	}
	for from, s := range scripts {
		s.finish()
		n.ends[from].Write(s.stream[written[from]:])
	}
	n.settle()
	return scripts
}

func eachNetwork(t *testing.T, w weather, f func(*testing.T, *network)) {
	for seed := range uint64(30) {
		size := []int{datagram.MinBytes, datagram.DefaultBytes, datagram.MaxBytes}[seed%3]
		t.Run("", func(t *testing.T) { f(t, newNetwork(t, seed, size, w)) })
	}
}

func TestWithoutLossTheStreamIsUnchanged(t *testing.T) {
	eachNetwork(t, weather{repeat: 0.1}, func(t *testing.T, n *network) {
		for from, s := range converse(n, true) {
			if !bytes.Equal(n.streams[1-from], s.stream) {
				t.Fatalf("the stream of end %d has changed", from)
			}
		}
	})
}

func TestEveryMessageArrivesWholeOrIsCountedOnce(t *testing.T) {
	for _, w := range []weather{{loss: 0.05}, {lateness: 0.1}, {0.05, 0.05, 0.05}, {0.3, 0.3, 0.3}} {
		eachNetwork(t, w, func(t *testing.T, n *network) {
			for from, s := range converse(n, n.chance(0.5)) {
				check(t, s, n.streams[1-from])
			}
		})
	}
}
