package courier

import (
	"cmp"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/route"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// ReviewTopics follows a change to the topics.
func (c *Courier) ReviewTopics() {
	c.partition.Lock()
	defer c.partition.Unlock()
	c.topicsVersion++
	c.partition.ReviewEviction()
}

var noTopic codec.Topic

// topicOf returns the zero value if there is none.
func (c *Courier) topicOf(subject *store.Subject) *codec.Topic {
	return cmp.Or(c.config.Topic(subject.Local()), &noTopic)
}

// areTooMany reports whether a message of a feed may become a dead letter with so many failures.
func (c *Courier) areTooMany(f *feed, failures uint32) bool {
	if failures == 0 || !f.stored.Queued || !f.stored.Owed || f.stored.Dead {
		return false
	}
	if f.topicsVersion != c.topicsVersion {
		f.topicsVersion, f.maxDeliveries = c.topicsVersion, cmp.Or(c.topicOf(f.lane.Ledger.Subject).MaxDeliveries, c.config.MaxDeliveries)
	}
	return f.maxDeliveries > 0 && int(failures) >= f.maxDeliveries
}

func (a *audience) Eviction(subject *store.Subject) codec.Eviction {
	return (*Courier)(a).topicOf(subject).Eviction
}

// ClearTopic removes the messages for which a topic counts. Without purge it removes
// none, and returns how many are owed.
func (c *Courier) ClearTopic(namespace route.Name, name string, purge bool) (count int, err error) {
	s := sweep{Search: under(namespace, codec.AppendSubject(nil, name)), removes: purge, owedOnly: !purge}
	matches := s.Wanted
	s.Wanted = func(subject *store.Subject) bool { return matches(subject) && c.topicOf(subject).Name == name }
	err = c.await(func(done func(error)) {
		c.sweep(&s, c.state.Since(0), func() { done(c.outcome()) })
	})
	return s.count, err
}
