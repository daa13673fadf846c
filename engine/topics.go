package engine

import (
	"slices"
	"sync"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/courier"
)

// pageTopics is the most in one answer.
const pageTopics = 10_000

// topics manages them. The catalog stores them, and the table of routes puts them in force.
type topics struct {
	broker *Broker
	// changing is held from looking for a topic until the change is in force.
	changing sync.Mutex
}

func (t *topics) open(b *Broker) {
	t.broker = b
	for _, topic := range b.accounts.catalog.Topics(catalog.AnyKey) {
		b.table.SetTopic(topic.Namespace, topic.Name, &topic.Topic)
	}
}

// serve answers a request, and names what that changes.
func (t *topics) serve(from requester, request *codec.Admin) (items []codec.Item, changed string, err error) {
	all, topic := t.broker.accounts.catalog, &catalog.Topic{Namespace: from.namespace(), Topic: request.Topic}
	switch request.Operation {
	case codec.ListTopics:
		return t.list(from, request.After), "", nil
	case codec.DescribeTopic:
		if err := codec.CheckDeclarable(topic.Name); err != nil {
			return nil, "", err
		} else if !sees(from, topic.Name) {
			return nil, "", codec.Forbidden(from.session.Name, "read or write", codec.AppendSubject(nil, topic.Name))
		}
		if topic, err = all.Topic(topic.Key()); err != nil {
			return nil, "", err
		}
		return []codec.Item{{Topic: &topic.Topic}}, "", nil
	}
	t.changing.Lock()
	defer t.changing.Unlock()
	old, missing := all.Topic(topic.Key())
	switch creates := request.Operation == codec.CreateTopic; {
	case !from.isAdmin():
		err = from.notAdmin("the change")
	case creates && old != nil:
		err = codec.Errorf(codec.CodeConflict, "there is a topic %q already", topic.Name)
	case !creates && old == nil:
		err = missing
	case request.Operation == codec.DeleteTopic:
		err = t.delete(old, request.Purge)
	default:
		err = t.put(topic)
	}
	return nil, topic.Name, err
}

func sees(from requester, topic string) bool {
	grant, pattern := from.session.Grant(), codec.AppendSubject(nil, topic)
	return from.seesAll() || grant.Reads.Reach(pattern) != codec.Nothing || grant.Writes.Reach(pattern) != codec.Nothing
}

func (t *topics) list(from requester, after string) (items []codec.Item) {
	for _, topic := range t.broker.accounts.catalog.Topics(from.wantsAfter(after)) {
		if !sees(from, topic.Name) {
			continue
		}
		if items = append(items, codec.Item{Topic: &topic.Topic}); len(items) == pageTopics {
			break
		}
	}
	return items
}

func (t *topics) put(topic *catalog.Topic) error {
	b := t.broker
	if err := topic.Check(); err != nil {
		return err
	}
	if topic.Hold && b.courier == nil {
		return errNoStore
	}
	if err := b.accounts.catalog.PutTopic(topic); err != nil {
		return err
	}
	b.table.SetTopic(topic.Namespace, topic.Name, &topic.Topic)
	b.withCourier((*courier.Courier).ReviewTopics)
	return nil
}

func (t *topics) delete(topic *catalog.Topic, purge bool) (err error) {
	b, count := t.broker, 0
	b.withCourier(func(c *courier.Courier) { count, err = c.ClearTopic(topic.Namespace, topic.Name, purge) })
	if count > 0 && !purge {
		return codec.Errorf(codec.CodeInUse, "%d of the messages of the topic %q are still owed", count, topic.Name)
	}
	if err == nil {
		err = b.accounts.catalog.DeleteTopic(topic.Key())
	}
	if err != nil {
		return err
	}
	b.table.SetTopic(topic.Namespace, topic.Name, nil)
	b.withCourier((*courier.Courier).ReviewTopics)
	pattern, news := codec.AppendSubject(nil, topic.Name), codec.Errorf(codec.CodeTopicDeleted, "%q is gone, and its subjects have the default settings", topic.Name)
	b.onEachLoop(func(l *loop) {
		for c := range l.conns {
			if c.state == open && c.namespace.Name() == topic.Namespace && c.subscribesUnder(pattern) {
				c.answer(0, news)
			}
		}
	})
	return nil
}

func (c *conn) subscribesUnder(pattern codec.Address) bool {
	for _, s := range c.subscriptions {
		if !s.ended && pattern.Overlaps(codec.Address(s.pattern)) {
			return c.grant.Reads.Reach(pattern) != codec.Nothing
		}
	}
	return false
}

func managesTopics(operation codec.Operation) bool {
	return slices.Contains([]codec.Operation{codec.CreateTopic, codec.SetTopic, codec.DeleteTopic, codec.DescribeTopic, codec.ListTopics}, operation)
}
