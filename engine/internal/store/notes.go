package store

import (
	"math"
	"strings"

	"github.com/gannetmq/gannet/codec"
)

// A note is any record but a publish. Each function here appends one, and
// apply.go reads them. Times are Unix milliseconds.

// AppendPutDurable makes a durable subscription, or changes one unless onlyNew is set.
func AppendPutDurable(dst []byte, space SpaceKey, d *codec.Durable, owner string, onlyNew bool, now int64) []byte {
	return begin(dst, kindPutDurable).blob(space).durable(d).text(owner).flag(onlyNew).int(now).end(dst)
}

// AppendRemoveDurable removes a durable subscription with what it is owed.
func AppendRemoveDurable(dst []byte, d *Durable) []byte {
	return begin(dst, kindRemoveDurable).blob(d.Space.Key).text(d.Name).end(dst)
}

// AppendMarkDurable sets a durable's Mark.
func AppendMarkDurable(dst []byte, d *Durable, m Mark) []byte {
	return begin(dst, kindMarkDurable).blob(d.Space.Key).text(d.Name).mark(m).end(dst)
}

// AppendAck ends what a durable, or else their queues, are owed of some messages.
func AppendAck(dst []byte, space SpaceKey, durable string, spans []codec.Span) []byte {
	return begin(dst, kindAck).blob(space).text(durable).spans(spans).end(dst)
}

// AppendWithhold makes a loss of some messages that a durable is owed, and its owner may no longer read.
func AppendWithhold(dst []byte, d *Durable, spans []codec.Span) []byte {
	return begin(dst, kindWithhold).blob(d.Space.Key).text(d.Name).spans(spans).end(dst)
}

// AppendFail sets how often the delivery of such messages has failed.
func AppendFail(dst []byte, space SpaceKey, durable string, failures uint32, spans []codec.Span) []byte {
	return begin(dst, kindFail).blob(space).text(durable).number(uint64(failures)).spans(spans).end(dst)
}

// AppendBury makes dead letters of queue messages.
func AppendBury(dst []byte, space SpaceKey, spans []codec.Span) []byte {
	return begin(dst, kindBury).blob(space).spans(spans).end(dst)
}

// AppendRevive sends dead letters back to their queues, where their TTL starts again.
func AppendRevive(dst []byte, space SpaceKey, now int64, spans []codec.Span) []byte {
	return begin(dst, kindRevive).blob(space).int(now).spans(spans).end(dst)
}

// AppendLease sets a lane's Lease.
func AppendLease(dst []byte, lane *Lane, lease uint64) []byte {
	l := lane.Ledger
	w := begin(dst, kindLease).blob(l.Space.Key).flag(l.Durable != nil)
	if l.Durable != nil {
		w = w.text(l.Durable.Name)
	} else {
		w = w.blob(l.Subject.key()).flag(l.Dead)
	}
	return w.count(lane.Priority).number(lease).end(dst)
}

// AppendRemove removes messages. Those that the cause no longer applies to stay.
func AppendRemove(dst []byte, cause Cause, now int64, spans []codec.Span) []byte {
	return begin(dst, kindRemove).number(uint64(cause)).int(now).spans(spans).end(dst)
}

// AppendRules sets which new messages the durables of a user are owed.
func AppendRules(dst []byte, user string, reads codec.Rules) []byte {
	return begin(dst, kindRules).text(user).rules(reads).end(dst)
}

func (w writer) rules(r codec.Rules) writer { return w.texts(r.Allow).texts(r.Deny) }

func (w writer) texts(list []string) writer {
	w = w.count(len(list))
	for _, text := range list {
		w = w.text(text)
	}
	return w
}

func (r *reader) texts() (list []string) {
	r.each(func() { list = append(list, r.text()) })
	return list
}

func (w writer) durable(d *codec.Durable) writer {
	retries := 0
	if d.RetryCount != nil {
		retries = *d.RetryCount + 2
	}
	return w.text(d.Name).flag(d.Shared).duration(d.Expiry).number(d.From).texts(d.Filters).count(retries)
}

func (r *reader) durable() codec.Durable {
	d := codec.Durable{Name: r.text(), Shared: r.flag(), Expiry: r.duration(), From: r.number(), Filters: r.texts()}
	if retries := int(r.int()); retries > 0 {
		d.RetryCount = new(retries - 2)
	}
	r.require(strings.HasPrefix(d.Name, SessionPrefix) && len(d.Filters) == 0 || d.Check() == nil)
	return d
}

func (w writer) mark(m Mark) writer { return w.int(m.IdleSince).losses(m.Told).count(m.Failures) }

func (r *reader) mark() Mark { return Mark{r.int(), r.losses(), int(r.atMost(math.MaxInt32))} }

func (w writer) losses(l Losses) writer { return w.number(l.Dropped).number(l.Expired) }

func (r *reader) losses() Losses { return Losses{r.number(), r.number()} }
