package admin

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// query is a request's parameters. Those that name something are left for the broker or its client to check.
type query struct {
	// namespace is nil if none is given.
	namespace *codec.Namespace

	name, subject, pattern string
	link                   codec.Link
	connection, node       uint32
	writes, purge, deepest bool

	after, match      string
	limit, shownBytes int
	since             time.Time

	options         []client.PublishOption
	seconds, detail int
}

// A parameter reads one of its values into a query.
type parameter func(q *query, text string) error

var parameters = map[string]parameter{
	"namespace":     read(codec.ParseNamespace, func(q *query, n codec.Namespace) { q.namespace = &n }),
	"name":          read(verbatim, func(q *query, s string) { q.name = s }),
	"subject":       read(verbatim, func(q *query, s string) { q.subject = s }),
	"pattern":       read(verbatim, func(q *query, s string) { q.pattern = s }),
	"from":          read(verbatim, func(q *query, s string) { q.link.From = s }),
	"to":            read(verbatim, func(q *query, s string) { q.link.To = s }),
	"remote":        read(verbatim, func(q *query, s string) { q.link.Remote = s }),
	"id":            read(between[uint32](1, math.MaxUint32), func(q *query, n uint32) { q.connection = n }),
	"connection":    read(between[uint32](1, math.MaxUint32), func(q *query, n uint32) { q.connection = n }),
	"node":          read(between[uint32](1, math.MaxUint32), func(q *query, n uint32) { q.node = n }),
	"action":        read(either("read", "write"), func(q *query, b bool) { q.writes = b }),
	"purge":         read(boolean, func(q *query, b bool) { q.purge = b }),
	"deepest":       read(boolean, func(q *query, b bool) { q.deepest = b }),
	"after":         read(verbatim, func(q *query, s string) { q.after = s }),
	"match":         read(verbatim, func(q *query, s string) { q.match = s }),
	"limit":         read(between(1, codec.MaxPageItems), func(q *query, n int) { q.limit = n }),
	"payload_limit": read(between(0, maxShownBytes), func(q *query, n int) { q.shownBytes = n }),
	"since":         read(instant, func(q *query, t time.Time) { q.since = t }),

	"priority":   option(between(codec.MinPriority, codec.MaxPriority), client.Priority),
	"qos":        option(between(0, codec.MaxQoS), client.QoS),
	"cost":       option(between[int64](0, math.MaxUint32), client.Cost),
	"persistent": flag(client.Persistent()),
	"any":        flag(client.Any()),
	"hold":       flag(client.Hold()),
	"retain":     flag(client.Retain()),
	"key":        option(verbatim, client.Key),
	"ttl":        option(time.ParseDuration, client.TTL),
	"reply_to":   option(verbatim, client.ReplyTo),
	"notify":     option(verbatim, client.NotifyFailure),
	"also":       option(verbatim, client.AlsoTo),
	"compress":   option(compression, client.Compress),
	"header":     read(header, (*query).add),

	"seconds": read(between(1, maxProfileSeconds), func(q *query, n int) { q.seconds = n }),
	"debug":   read(between(0, 2), func(q *query, n int) { q.detail = n }),
}

func parseQuery(raw string, route *route) (query, error) {
	q := query{limit: defaultPageItems, shownBytes: defaultShownBytes, seconds: defaultProfileSeconds}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, badRequest.because("the query is malformed: %v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if known := slices.Concat(route.required, route.optional); !slices.Contains(known, name) {
			return q, badRequest.because("there is no parameter %.40q here; the parameters are %v", name, known)
		}
		if len(values[name]) > 1 && name != "header" && name != "also" {
			return q, badRequest.because("the parameter %s is given more than once", name)
		}
		for _, text := range values[name] {
			if !utf8.ValidString(text) {
				return q, badRequest.because("the parameter %s is not UTF-8", name)
			}
			if err := parameters[name](&q, text); err != nil {
				return q, badRequest.because("the parameter %s is %.80q: %v", name, text, err)
			}
		}
	}
	for _, name := range route.required {
		if !values.Has(name) {
			return q, badRequest.because("the parameter %s is missing", name)
		}
	}
	return q, nil
}

func read[T any](parse func(string) (T, error), set func(*query, T)) parameter {
	return func(q *query, text string) error {
		value, err := parse(text)
		if err == nil {
			set(q, value)
		}
		return err
	}
}

func (q *query) add(o client.PublishOption) { q.options = append(q.options, o) }

func option[T any](parse func(string) (T, error), of func(T) client.PublishOption) parameter {
	return read(parse, func(q *query, value T) { q.add(of(value)) })
}

func flag(o client.PublishOption) parameter {
	return read(boolean, func(q *query, on bool) {
		if on {
			q.add(o)
		}
	})
}

func verbatim(text string) (string, error) { return text, nil }

func between[T int | int64 | uint32](least, most T) func(string) (T, error) {
	return func(text string) (T, error) {
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil || n < int64(least) || n > int64(most) {
			return 0, fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return T(n), nil
	}
}

var boolean = either("false", "true")

func either(no, yes string) func(string) (bool, error) {
	return func(text string) (bool, error) {
		if text != no && text != yes {
			return false, fmt.Errorf("it must be %s or %s", yes, no)
		}
		return text == yes, nil
	}
}

// instant returns a time that JSON can hold, which one with an offset need not be.
func instant(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if t = t.UTC(); err != nil || t.Year() < 0 || t.Year() > 9999 {
		return t, errors.New("it must be a time such as 2027-01-31T09:30:00Z")
	}
	return t, nil
}

func compression(text string) (c codec.Compression, err error) {
	err = c.UnmarshalText([]byte(text))
	return c, err
}

func header(text string) (client.PublishOption, error) {
	key, value, found := strings.Cut(text, ":")
	if !found {
		return client.PublishOption{}, errors.New("it must be key:value")
	}
	return client.Header(key, value), nil
}
