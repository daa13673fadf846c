// Package eventlog keeps the last lines of a log in memory, for those who ask the broker.
package eventlog

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/gannetmq/gannet/codec"
)

const (
	// maxBytes is about how much memory the events of a Log take at most.
	maxBytes = 1 << 20
	// maxValueBytes is the most that it keeps of a field.
	maxValueBytes = 1 << 10
)

// Log is safe for concurrent use. The zero value is empty.
type Log struct {
	mu sync.Mutex
	// events has the oldest first, and bytes is their size.
	events []codec.Event
	bytes  int
	lastID uint64
}

// Behind returns a logger that writes to another, and from the level Info on, to l.
func (l *Log) Behind(logger *slog.Logger) *slog.Logger {
	return slog.New(slog.NewMultiHandler(logger.Handler(), handler{log: l}))
}

func (l *Log) add(e codec.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	e.ID = l.lastID
	for l.bytes += sizeOf(&e); l.bytes > maxBytes && len(l.events) > 0; l.events = l.events[1:] {
		l.bytes -= sizeOf(&l.events[0])
		l.events[0] = codec.Event{}
	}
	l.events = append(l.events, e)
}

func sizeOf(e *codec.Event) int {
	const eventBytes, fieldBytes = 128, 32
	size := eventBytes + len(e.Message)
	for _, f := range e.Fields {
		size += fieldBytes + len(f.Value)
	}
	return size
}

// Before returns, newest first, at most some of the events below an ID that contain a text.
func (l *Log) Before(id uint64, text string, most int) (events []codec.Event) {
	l.mu.Lock()
	all := slices.Clone(l.events) // so that no line waits for a search
	l.mu.Unlock()
	for i := len(all) - 1; i >= 0 && len(events) < most; i-- {
		if e := &all[i]; e.ID < id && contains(e, text) {
			events = append(events, *e)
		}
	}
	return events
}

func contains(e *codec.Event, text string) bool {
	return e.Level == text || strings.Contains(e.Message, text) ||
		slices.ContainsFunc(e.Fields, func(f codec.EventField) bool { return strings.Contains(f.Key+"="+f.Value, text) })
}

type handler struct {
	log    *Log
	fields []codec.EventField
}

func (handler) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }

// WithGroup keeps the fields flat.
func (h handler) WithGroup(string) slog.Handler { return h }

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.fields = slices.Clip(h.fields)
	for _, a := range attrs {
		h.fields = append(h.fields, fieldOf(a))
	}
	return h
}

func (h handler) Handle(_ context.Context, r slog.Record) error {
	fields := append(make([]codec.EventField, 0, len(h.fields)+r.NumAttrs()), h.fields...)
	for a := range r.Attrs {
		fields = append(fields, fieldOf(a))
	}
	h.log.add(codec.Event{Time: r.Time, Level: strings.ToLower(r.Level.String()), Message: r.Message, Fields: fields})
	return nil
}

func fieldOf(a slog.Attr) codec.EventField {
	value := a.Value.Resolve().String()
	if len(value) > maxValueBytes {
		value = value[:maxValueBytes] + "…"
	}
	return codec.EventField{Key: a.Key, Value: value}
}
