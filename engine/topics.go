package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/paging"
)

// topics manages them. The catalog stores them, and the table of routes puts them in force.
type topics struct {
	broker *Broker
	// changing keeps this broker's other requests from coming between the clearing of a topic and its deletion.
	changing sync.Mutex
}

func (t *topics) open(b *Broker) {
	t.broker = b
	for _, topic := range b.accounts.catalog.Topics() {
		b.table.SetTopic(topic.Namespace, topic.Name, &topic.Topic)
	}
}

// serve answers a request, and names what that changes.
func (t *topics) serve(ctx context.Context, from requester, request *codec.Admin) (items []codec.Item, changed string, err error) {
	all, topic := t.broker.accounts.catalog, &catalog.Topic{Namespace: from.namespace(), Topic: request.Topic}
	switch request.Operation {
	case codec.ListTopics:
		return t.list(from, request), "", nil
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
	check := func() error {
		old, missing := all.Topic(topic.Key())
		if request.Operation != codec.CreateTopic {
			return cmp.Or(from.checkAdmin(), missing)
		} else if old != nil {
			return cmp.Or(from.checkAdmin(), codec.Errorf(codec.CodeConflict, "there is a topic %q already", topic.Name))
		}
		return from.checkAdmin()
	}
	change := catalog.PutTopic(topic).If(func() error { return t.checkSettings(topic) })
	if request.Operation == codec.DeleteTopic {
		if change, err = catalog.DeleteTopic(topic.Key()), check(); err == nil {
			err = t.clear(topic.Key(), request.Purge)
		}
	}
	if err == nil {
		err = t.broker.change(ctx, nil, change.If(check))
	}
	return nil, topic.Name, err
}

func sees(from requester, topic string) bool {
	grant, pattern := from.session.Grant(), codec.AppendSubject(nil, topic)
	return from.seesAll() || grant.Reads.Reach(pattern) != codec.Nothing || grant.Writes.Reach(pattern) != codec.Nothing
}

func (t *topics) list(from requester, request *codec.Admin) (items []codec.Item) {
	all, namespace := t.broker.accounts.catalog, from.namespace()
	for name := range from.namesAfter(request, namespace, func() []string { return all.TopicNames(namespace) }) {
		if topic, missing := all.Topic(catalog.Key{Namespace: namespace, Name: name}); missing == nil && sees(from, name) {
			if items = append(items, codec.Item{Topic: &topic.Topic}); len(items) == paging.Size(request.Limit) {
				break
			}
		}
	}
	return items
}

func (t *topics) checkSettings(topic *catalog.Topic) error {
	err := topic.Check()
	if err == nil && topic.Hold && t.broker.storage == nil {
		return errNoStore
	}
	return err
}

// clear removes a topic's messages, or without purge makes sure that none is owed.
func (t *topics) clear(topic catalog.Key, purge bool) (err error) {
	count := 0
	t.broker.withStore(func(c storage) { count, err = c.ClearTopic(topic.Namespace, topic.Name, purge) })
	if count > 0 && !purge {
		return codec.Errorf(codec.CodeInUse, "%d of the messages of the topic %q are still owed", count, topic.Name)
	}
	return err
}

// review puts some topics in force as the catalog has them now.
func (t *topics) review(keys []catalog.Key) {
	b := t.broker
	var deleted []catalog.Key
	for _, key := range keys {
		if topic, missing := b.accounts.catalog.Topic(key); missing == nil {
			b.table.SetTopic(key.Namespace, key.Name, &topic.Topic)
		} else {
			b.table.SetTopic(key.Namespace, key.Name, nil)
			deleted = append(deleted, key)
		}
	}
	if len(keys) > 0 {
		b.withStore(storage.ReviewTopics)
	}
	for _, key := range deleted {
		t.tellDeleted(key)
	}
}

func (t *topics) tellDeleted(topic catalog.Key) {
	pattern, news := codec.AppendSubject(nil, topic.Name), codec.Errorf(codec.CodeTopicDeleted, "%q is gone, and its subjects have the default settings", topic.Name)
	t.broker.onEachLoop(func(l *loop) {
		for c := range l.conns {
			if c.state == open && c.namespace.Name() == topic.Namespace && c.subscribesUnder(pattern) {
				c.answer(0, news)
			}
		}
	})
}

func (c *conn) subscribesUnder(pattern codec.Address) bool {
	for _, s := range c.subscriptions {
		if !s.ended && pattern.Overlaps(codec.Address(s.pattern)) {
			return c.grant.Reads.Reach(pattern) != codec.Nothing
		}
	}
	return false
}
