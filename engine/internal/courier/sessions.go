package courier

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// An MQTT session is a durable with one member. The engine sees to it that only one
// connection at a time opens a session, and does so once the last has closed it.

// SessionTerms is how a connection wants its session.
type SessionTerms struct {
	// Name is the durable's. If there is none, one of the Former name will do that the user owns.
	Name, Former string
	// Clean discards the one that there is, and Keep makes one if there is none.
	Clean, Keep bool
	// Expiry is as in a codec.Durable.
	Expiry time.Duration
	// Will has a plain message, or none.
	Will store.Will
}

// Session is a stored one, as a connection finds it.
type Session struct {
	store.SessionKey
	Consumer *Consumer
	// Present says that it is not new.
	Present bool
	Filters map[string]store.Filter
	// Exchanges is oldest first.
	Exchanges []store.Exchange
}

// opening is a session on its way to a connection.
type opening struct {
	SessionTerms
	client     *Client
	subscriber Subscriber
	made       bool
	done       func(*Session, error)
}

// OpenSession has the client's loop call done, with nil if no session is stored. What one is owed goes to the subscriber.
func (cl *Client) OpenSession(terms SessionTerms, s Subscriber, done func(*Session, error)) {
	o := &opening{SessionTerms: terms, client: cl, subscriber: s, done: done}
	cl.ask(func(c *Courier) {
		if d := c.durable(cl, o.Former); d != nil && c.durable(cl, o.Name) == nil && c.owns(cl, d) {
			o.Name = o.Former
		}
		if !o.Keep && c.durable(cl, o.Name) == nil {
			c.conclude(o, nil, nil)
		} else { // behind all that the last connection has proposed
			c.partition.Propose([]partition.Proposal{{Publisher: barrier(func() { c.open(o) }), Count: 1}})
		}
	})
}

// barrier is called once an empty proposal has had its turn.
type barrier func()

func (b barrier) Confirm(codec.Confirm) { b() }
func (b barrier) Refuse(codec.Refuse)   { b() }

func (c *Courier) conclude(o *opening, s *Session, refusal error) {
	c.tell(o.client, func() { o.done(s, refusal) })
	c.bell.Ring()
}

func (c *Courier) open(o *opening) {
	cl, config := o.client, &codec.Durable{Name: o.Name, Expiry: o.Expiry}
	again := func(refusal error) {
		if refusal != nil {
			c.conclude(o, nil, refusal)
		} else {
			c.open(o)
		}
	}
	switch d := c.durable(cl, o.Name); {
	case d == nil && !o.Keep:
		c.conclude(o, nil, nil)
	case d == nil && c.partition.Failure != nil: // or else each attempt would leave more notes waiting
		again(partition.Refusal(c.partition.Failure))
	case d == nil:
		o.made = true
		c.makeDurable(cl, config, func() { c.open(o) }, again)
	case !o.made && (o.Clean || c.hasExpired(d, time.Now())):
		c.removeDurable(d, again)
	default:
		c.enterSession(o, d, config)
	}
}

// enterSession keeps the session from expiring at once, but hands it over only when its new terms are stored.
func (c *Courier) enterSession(o *opening, d *store.Durable, config *codec.Durable) {
	cl, pl := o.client, c.poolOf(d)
	s := &Session{SessionKey: store.SessionKey{Space: cl.space, Name: d.Name}, Present: !o.made, Filters: map[string]store.Filter{}}
	var notes []byte
	if d.Expiry != config.Expiry {
		notes = store.AppendPutDurable(notes, cl.space, config, d.Owner, false, 0)
	}
	if len(o.Will.Message) > 0 {
		notes = s.AppendWill(notes, store.Will{ID: o.Will.ID, Message: c.partition.Packer().Pack(nil, o.Will.Message)})
	} else if d.Session.Will.ID != 0 {
		notes = s.AppendWill(notes, store.Will{ID: d.Session.Will.ID})
	}
	added := int64(max(len(o.Will.Message)-len(d.Session.Will.Message), 0))
	refusal := c.partition.CheckSessionBytes(cl.user, cl.Session.Grant().Limits.StoredBytes, added, c.willBytes)
	if len(notes) > 0 && c.partition.Failure != nil {
		refusal = partition.Refusal(c.partition.Failure)
	}
	if refusal != nil {
		if c.conclude(o, nil, refusal); o.made {
			c.removeDurable(d, func(error) {})
		}
		return
	}
	c.willBytes += added
	enter := func(refusal error) {
		if pl.opening, c.willBytes = false, c.willBytes-added; refusal != nil {
			c.partition.Note(s.AppendWill(nil, store.Will{ID: o.Will.ID}))
			c.conclude(o, nil, refusal)
			return
		}
		c.describeSession(s, d)
		s.Consumer, cl.session = cl.NewConsumer(o.subscriber, codec.Terms{Durable: d.Name}), d
		c.conclude(o, s, nil)
		c.enter(pl, &s.Consumer.own)
		c.mark(pl)
	}
	if pl.opening = true; len(notes) == 0 {
		enter(nil)
	} else {
		c.whenTried(notes, func() { enter(c.outcome()) })
	}
}

// describeSession copies a durable's state. An exchange whose message is gone is over, or only needs finishing.
func (c *Courier) describeSession(s *Session, d *store.Durable) {
	for name, f := range d.Session.Filters {
		s.Filters[name] = store.Filter{Options: f.Options, Share: f.Share}
	}
	for _, x := range d.Session.Exchanges {
		switch gone := !d.Owes(x.Number); {
		case gone && x.Stage == store.AwaitsPuback:
			c.partition.Note(s.AppendExchange(nil, x, true))
			continue
		case gone && x.Stage == store.AwaitsPubrec:
			x.Stage = store.AwaitsPubcomp
		}
		s.Exchanges = append(s.Exchanges, x)
	}
	slices.SortFunc(s.Exchanges, func(a, b store.Exchange) int { return cmp.Compare(a.Number, b.Number) })
}

// CloseSession is Leave for the consumer of a session. It logs some last notes, and then gives the session an expiry or ends it.
func (con *Consumer) CloseSession(notes []byte, expiry time.Duration, ends bool) {
	cl := con.client
	cl.ask(func(c *Courier) {
		d := cl.session
		cl.session = nil
		c.partition.Note(notes)
		if c.leave(con, ends); ends {
			c.removeDurable(d, func(error) {})
		} else if d.Expiry != expiry {
			c.logDurable(cl, &codec.Durable{Name: d.Name, Expiry: expiry}, false, func(error) {})
		}
	})
}

// JoinShare is Join for one of the patterns of an MQTT shared subscription.
func (con *Consumer) JoinShare(token uint32, patterns []string) { con.join(token, patterns) }

// isPatient reports whether a message has no ack timeout. MQTT sends what a durable is owed once on a connection.
func (con *Consumer) isPatient(number uint64) bool {
	return con.client.MQTT && con.durable() != nil && con.durable().Owes(number)
}

func checkOrigin(cl *Client, name string) error {
	if store.IsForMQTT(name) && !cl.MQTT {
		return codec.Errorf(codec.CodeConflict, "the names that start with %s or %s are those of MQTT's sessions and shared subscriptions", store.SessionPrefix, store.SharePrefix)
	}
	return nil
}

// Testament is a will that a session has from before the start.
type Testament struct {
	store.SessionKey
	store.Will
	Owner string
	// Away is how long its client has been, as far as that is known.
	Away, Expiry time.Duration
}

// Testaments returns them with plain messages. It is for the time before Start.
func (c *Courier) Testaments() (all []Testament) {
	c.partition.Lock()
	defer c.partition.Unlock()
	for d := range c.state.Durables() {
		if d.Session == nil || d.Session.Will.ID == 0 {
			continue
		}
		t := Testament{SessionKey: store.SessionKey{Space: d.Space.Key, Name: d.Name}, Will: d.Session.Will, Owner: d.Owner, Expiry: d.Expiry}
		plain, buffer, err := c.partition.Packer().Unpack(new(queue.Meter), t.Message)
		if err != nil {
			c.config.Logger.Error("cannot read a will", "session", d.Name, "error", err)
			c.partition.Note(t.AppendWill(nil, store.Will{ID: t.ID}))
			continue
		}
		if t.Message = bytes.Clone(plain); d.IdleSince != 0 {
			t.Away = time.Since(time.UnixMilli(d.IdleSince))
		}
		buffer.Release()
		all = append(all, t)
	}
	return all
}
