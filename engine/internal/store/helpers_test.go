package store_test

import (
	"bytes"
	"iter"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

const start = codec.IDEpoch + 1_000_000

var (
	linkSpace = store.KeyOf(route.LinkSpace(route.Name{}, "l"))
	spaces    = []store.SpaceKey{store.KeyOf(route.Name{}), store.KeyOf(route.Name{Group: "g", Product: "p"}), linkSpace}
)

// failer is what testing.T, testing.F and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func address(subject string) codec.Address { return codec.AppendSubject(nil, subject) }

func idAt(now int64) uint64 { return codec.FirstID(time.UnixMilli(now)) }

func segment(number uint64) disk.File { return disk.File{Kind: disk.Segment, Number: number} }

func numbersOf(spans iter.Seq[codec.Span]) (numbers []uint64) {
	for span := range spans {
		for number := span.From; number < span.To; number++ {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

type message struct {
	subjects           []string
	priority, payload  int
	toAny, hold, split bool
	key, notify        string
	original           string
	ttl                time.Duration
	retain             bool
	assurance          codec.Assurance
}

// crossed returns a link's copy of the message.
func (m message) crossed(target string) message {
	m.original, m.subjects, m.key, m.notify = m.subjects[0], []string{target}, "", ""
	return m
}

func (m message) append(dst []byte) []byte {
	var body []byte
	for _, subject := range m.subjects[1:] {
		body = codec.AppendSubject(body, subject)
	}
	e := codec.Envelope{
		Address: address(m.subjects[0]), Class: codec.NewClass(codec.Persistent, codec.MaxQoS, m.priority),
		Any: m.toAny, Hold: m.hold, Split: m.split, TTL: m.ttl, Key: []byte(m.key), Notify: []byte(m.notify),
		AlsoBytes: len(body), BodyBytes: len(body) + m.payload, Retain: m.retain, Assurance: m.assurance,
	}
	if m.original != "" {
		e.Original = address(m.original)
	}
	return append(append(e.Append(dst), body...), bytes.Repeat([]byte{'x'}, m.payload)...)
}

// unpacked is a packer that leaves the messages as they are.
type unpacked struct{}

func (unpacked) Pack(dst, plain []byte) []byte { return append(dst, plain...) }

func parsePublish(record store.Record) (p store.Publish, err error) {
	p.Messages, err = p.Parse(record)
	return p, err
}

// apply gives a state the record that data starts with.
func apply(s *store.State, data []byte, at store.Place, fx *store.Effects) error {
	record, err := store.NextRecord(data)
	if err != nil {
		return err
	}
	if !record.IsPublish() {
		return s.Apply(record, fx)
	}
	p, err := parsePublish(record)
	if err != nil {
		return err
	}
	return s.Publish(&p, at, fx)
}
