package engine

import (
	"bytes"
	"cmp"
	"iter"
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/route"
)

// surveyStep is how many connections, subscriptions or subjects a list looks at in one turn of a loop.
const surveyStep = 2048

var errEjected = codec.Errorf(codec.CodeEjected, "an administrator has ended the connection")

// oversee answers a request about the broker as it runs.
func (b *Broker) oversee(from requester, request *codec.Admin) ([]codec.Item, error) {
	switch request.Operation {
	case codec.DescribeStatus:
		return []codec.Item{{Status: new(b.Status())}}, nil
	case codec.ListHistory:
		return b.history.since(request.Since), nil
	case codec.ListConnections:
		return b.listConnections(request), nil
	case codec.Disconnect:
		return nil, b.eject(from, request.Connection)
	case codec.ListSubscriptions:
		return b.listSubscriptions(request), nil
	case codec.ListSubjects:
		return b.listSubjects(from.conn.namespace, request)
	case codec.ListEvents:
		return b.listEvents(request)
	default:
		return b.listLicences(request), nil
	}
}

// survey visits all that each loop yields, on that loop. It takes many turns, between which
// that may change, so that no list holds up messages.
func survey[T any](b *Broker, all func(*loop) iter.Seq[T], visit func(T)) {
	for _, l := range b.loops {
		step, stop := iter.Pull(func(pause func(struct{}) bool) {
			visited := 0
			for item := range all(l) {
				visit(item)
				if visited++; visited%surveyStep == 0 && !pause(struct{}{}) {
					return
				}
			}
		})
		for more := true; more; {
			more = false
			b.onLoop(l, func(*loop) { _, more = step() })
		}
		stop()
	}
}

func (b *Broker) listSubjects(namespace *route.Namespace[*subscription], request *codec.Admin) (items []codec.Item, err error) {
	page, match := paging.New[codec.SubjectInfo](request.After, request.Limit), []byte(request.Match)
	wants := func(subject []byte) bool { return page.Wants(subject) && bytes.Contains(subject, match) }
	survey(b, func(l *loop) iter.Seq[codec.Address] { return l.routes.Addresses(namespace) }, func(a codec.Address) {
		if a != nil && !a.IsChannel() && !a.IsPrivate() && wants(a.Subject()) {
			subject := a.String()
			page.Add(subject, codec.SubjectInfo{Subject: subject})
		}
	})
	var stored []codec.SubjectInfo
	b.withStore(func(c storage) { stored, err = c.Subjects(namespace.Name(), request) })
	for _, info := range stored {
		page.Add(info.Subject, info)
	}
	finder := route.Finder[*subscription]{Table: &b.table}
	for _, info := range page.Items() {
		if n := len(items); n > 0 && items[n-1].Subject.Subject == info.Subject {
			sum := items[n-1].Subject
			sum.Stored, sum.Queued, sum.Retained = sum.Stored+info.Stored, sum.Queued+info.Queued, sum.Retained || info.Retained
			continue
		}
		info.Subscriptions = finder.Count(namespace.Name(), codec.AppendSubject(nil, info.Subject))
		items = append(items, codec.Item{Subject: &info})
	}
	return items, err
}

// WithEvents returns a logger whose lines are also among the broker's events, as those of Config.Logger are.
func (b *Broker) WithEvents(logger *slog.Logger) *slog.Logger { return b.events.Behind(logger) }

func (b *Broker) listEvents(request *codec.Admin) (items []codec.Item, err error) {
	before := uint64(math.MaxUint64)
	if request.After != "" {
		if before, err = strconv.ParseUint(request.After, 10, 64); err != nil {
			return nil, codec.Errorf(codec.CodeOutOfRange, "a list of events goes on after an ID, and %.40q is none", request.After)
		}
	}
	for _, event := range b.events.Before(before, request.Match, cmp.Or(request.Limit, codec.MaxPageItems)) {
		items = append(items, codec.Item{Event: &event})
	}
	return items, nil
}

func (b *Broker) listLicences(request *codec.Admin) []codec.Item {
	page := paging.New[codec.Item](request.After, request.Limit)
	for _, info := range b.trust.Load().licences.InForce(time.Now()) {
		page.Add(info.Namespace.String(), codec.Item{Licence: &info})
	}
	return page.Items()
}
