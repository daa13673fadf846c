package engine

import (
	"bytes"
	"iter"
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/paging"
	"github.com/gannetmq/gannet/engine/internal/route"
)

var errEjected = codec.Errorf(codec.CodeEjected, "an administrator has ended the connection")

// oversee answers a request about the broker as it runs.
func (b *Broker) oversee(from requester, request *codec.Admin) ([]codec.Item, error) {
	switch request.Operation {
	case codec.DescribeStatus:
		return []codec.Item{{Status: new(b.Status())}}, nil
	case codec.ListHistory:
		return b.history.since(request.Since), nil
	case codec.ListConnections:
		return b.listConnections(from, request), nil
	case codec.Disconnect:
		return nil, b.eject(from, request.Connection)
	case codec.ListSubscriptions:
		return b.listSubscriptions(from, request), nil
	case codec.ListSubjects:
		return b.listSubjects(from, request)
	case codec.ListEvents:
		return b.listEvents(request)
	default:
		return b.listLicences(request), nil
	}
}

// routedSubjects yields in order those that follow a request's, and have lately been published to.
func (b *Broker) routedSubjects(from requester, request *codec.Admin) iter.Seq2[string, struct{}] {
	list, match := listKey{operation: request.Operation, namespace: from.namespace(), match: request.Match}, []byte(request.Match)
	return b.orders.names.After(list, request.After, from.begun, func(page *paging.Page[struct{}]) {
		survey(b, func(l *loop) iter.Seq[codec.Address] { return l.routes.Addresses(from.conn.namespace) }, func(a codec.Address) {
			if a != nil && !a.IsChannel() && !a.IsPrivate() && page.Wants(a.Subject()) && bytes.Contains(a.Subject(), match) {
				page.Add(a.String(), struct{}{})
			}
		})
	})
}

func (b *Broker) listSubjects(from requester, request *codec.Admin) (items []codec.Item, err error) {
	page, left := paging.New[codec.SubjectInfo](request.After, request.Limit), paging.Size(request.Limit)
	for subject := range b.routedSubjects(from, request) {
		page.Add(subject, codec.SubjectInfo{Subject: subject})
		if left--; left == 0 {
			break
		}
	}
	var stored []codec.SubjectInfo
	b.withStore(func(c storage) { stored, err = c.Subjects(from.namespace(), request) })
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
		info.Subscriptions = finder.Count(from.namespace(), codec.AppendSubject(nil, info.Subject))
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
	for _, event := range b.events.Before(before, request.Match, paging.Size(request.Limit)) {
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
