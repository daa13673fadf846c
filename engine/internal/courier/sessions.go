package courier

import (
	"cmp"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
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
	// Resumes says that the connection had the session from an earlier leader, and leaves it as it is. Of its will it gives only the ID.
	Resumes bool
	// Filters, unless nil, is what its home in a cluster has. A crash may have kept a change from the other partitions.
	Filters map[string]store.Filter
}

// Closing is how a connection leaves its session.
type Closing struct {
	// The session Ends, or else has an Expiry. One that is Lost stays as it is, as the connection may have lasted.
	Ends, Lost bool
	Expiry     time.Duration
	// SeesToWill says that the connection publishes or withdraws the will itself.
	SeesToWill bool
}

// Session is a stored one, as a connection finds it.
type Session struct {
	store.SessionKey
	Consumer *Consumer `json:"-"`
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
	details    *Details
	// made says that the durable is new, and triedWill that the last connection's will has had its chance.
	made, triedWill bool
}

// OpenSession has the client's loop call done, with nil if no session is stored. What one is owed goes to the subscriber.
func (cl *Client) OpenSession(terms SessionTerms, s Subscriber, done func(*Session, error)) {
	cl.port.Ask(Request{Kind: ToOpenSession, Client: cl, Subscriber: s, Details: &Details{Session: terms, Opened: done}})
}

func (c *Courier) openSession(o *opening) {
	cl := o.client
	if d := c.durable(cl, o.Former); d != nil && c.durable(cl, o.Name) == nil && c.owns(cl, d) {
		o.Name = o.Former
	}
	if o.details.Found = c.durable(cl, o.Name) != nil; !o.Keep && !o.details.Found {
		c.conclude(o, nil, nil)
	} else { // behind all that the last connection has proposed
		c.partition.Propose([]partition.Proposal{{Publisher: barrier(func() { c.open(o) }), Count: 1}})
	}
}

// barrier is called once an empty proposal has had its turn.
type barrier func()

func (b barrier) Confirm(codec.Confirm) { b() }

func (b barrier) Refuse(refuse codec.Refuse) {
	if refuse.Failure.Code != codec.CodeNoMajority { // or else it is for the next leader
		b()
	}
}

func (c *Courier) conclude(o *opening, s *Session, refusal error) {
	c.tell(o.client, func() { o.details.Opened(s, refusal) })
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
	d := c.durable(cl, o.Name)
	ends := d != nil && !o.made && (o.Clean || endsAtOnce(d) || c.hasExpired(d, time.Now()))
	switch {
	case d != nil && !c.owns(cl, d):
		again(notYours(d))
	case o.Resumes:
		c.resumeSession(o, d, config)
	case d == nil && !o.Keep:
		c.conclude(o, nil, nil)
	case d == nil && c.partition.Failure != nil: // or else each attempt would leave more notes waiting
		again(partition.Refusal(c.partition.Failure))
	case d == nil:
		o.made = true
		c.makeDurable(cl, config, func() { c.open(o) }, again)
	case c.awaitsWill(o, d, ends):
	case ends:
		c.removeDurable(d, again)
	default:
		c.enterSession(o, d, config)
	}
}

// The reasons for which a connection cannot have its session, or keep it.
var (
	ErrTakenOver = codec.Errorf(codec.CodeReplaced, "the user has connected again with this client ID")
	errGivenUp   = codec.Errorf(codec.CodeNoMajority, "this node was cut off from the others, which have taken the client for gone; connect again")
)

// resumeSession refuses a connection that the session has gone on without. Its client would believe in what no longer holds.
func (c *Courier) resumeSession(o *opening, d *store.Durable, config *codec.Durable) {
	switch {
	case d != nil && c.poolOf(d).born > o.client.Born:
		c.conclude(o, nil, ErrTakenOver)
	case d == nil || d.Session.Will.ID != o.Will.ID || c.poolOf(d).will.isOf(d):
		c.conclude(o, nil, errGivenUp)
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
	if !o.Resumes {
		pl.will.refusals = 0
		notes = c.appendWill(o.alignFilters(notes, s, d), s, d, o.Will)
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
		s.Consumer, cl.session, pl.born = cl.NewConsumer(o.subscriber, codec.Terms{Durable: d.Name}), d, cl.Born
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

// alignFilters appends the notes that give a session the filters of its terms.
func (o *opening) alignFilters(notes []byte, s *Session, d *store.Durable) []byte {
	if o.Filters == nil {
		return notes
	}
	for name := range d.Session.Filters {
		if _, stays := o.Filters[name]; !stays {
			notes = s.AppendFilter(notes, name, nil, false)
		}
	}
	for name, f := range o.Filters {
		if own := d.Session.Filters[name]; own == nil || own.Options != f.Options {
			notes = s.AppendFilter(notes, name, &f, false)
		}
	}
	return notes
}

// describeSession copies a durable's state. An exchange whose message is gone is over, or only needs finishing.
func (c *Courier) describeSession(s *Session, d *store.Durable) {
	for name, f := range d.Session.Filters {
		s.Filters[name] = store.Filter{Options: f.Options, Patterns: f.Patterns, Share: f.Share}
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

// Note has records of the client's session stored with the next commit.
func (cl *Client) Note(records []byte) {
	if len(records) > 0 {
		cl.port.Ask(Request{Kind: ToNote, Client: cl, Details: &Details{Notes: records}})
	}
}

// CloseSession is Leave for the consumer of a session.
func (con *Consumer) CloseSession(how Closing) {
	con.ask(Request{Kind: ToCloseSession, Details: &Details{Closing: how}})
}

func (c *Courier) closeSession(con *Consumer, how Closing) {
	cl := con.client
	d, pl := cl.session, c.poolOf(cl.session)
	if cl.session = nil; how.SeesToWill {
		pl.will.id = d.Session.Will.ID
	}
	switch c.leave(con, how.Ends); {
	case how.Lost:
	case how.Ends:
		c.removeDurable(d, func(error) {})
	case d.Expiry != how.Expiry:
		c.logDurable(cl, &codec.Durable{Name: d.Name, Expiry: how.Expiry}, false, func(error) {})
	}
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
