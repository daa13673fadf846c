package bench

import (
	"cmp"
	"errors"
	"fmt"
	"time"
)

// The limits of a [Scenario].
const (
	MinSize        = headerSize
	MaxSize        = 64 << 20
	MaxPublishers  = 1_000
	MaxSubscribers = 10_000
	MaxSubjects    = 10_000_000
	MaxRate        = 1_000_000_000
	MaxChurn       = 100_000
	MaxAhead       = 10_000_000
	MinDuration    = time.Millisecond
	MaxDuration    = 24 * time.Hour
)

// The default distance between the publishers and the slowest subscriber is the
// least of three bounds. It keeps both ends busy, and stays under the point at
// which brokers with default settings give up on a subscriber.
const (
	aheadMessages   = 16 << 10
	aheadBytes      = 4 << 20
	aheadDeliveries = 400_000
	aheadAtLeast    = 8
)

// A Scenario describes a load. Start from [DefaultScenario] or [JamScenario].
type Scenario struct {
	// Publishers and Subscribers have a connection each. Every subscriber gets
	// every message.
	Publishers  int `json:"publishers"`
	Subscribers int `json:"subscribers"`
	// Size is the payload's size in bytes.
	Size int `json:"size_bytes"`
	// Subjects is how many subjects the publishers visit, in shuffled order. With
	// more than one, subscribers use wildcards.
	Subjects int `json:"subjects"`
	// Prefix, if set, replaces the random level that the subjects start with, and
	// Pattern, if set, is what each subscriber subscribes to. It must match them all.
	// They are for a broker whose rules name subjects.
	Prefix  string `json:"prefix,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	// Rate is the messages per second of all publishers together; 0 is flat out.
	Rate int `json:"rate,omitempty"`
	// OneInFlight makes each publisher wait until every subscriber has a message
	// before it sends the next.
	OneInFlight bool `json:"one_in_flight,omitempty"`
	// Ahead is how many messages the publishers together may be ahead of the
	// slowest subscriber. 0 means 16,384 messages, 4 MiB or 400,000 deliveries,
	// whichever is least, and at least 8 messages.
	Ahead int `json:"ahead,omitempty"`
	// Churn is how many times a second another connection makes a subscription
	// that overlaps the published subjects, and ends an older one.
	Churn int `json:"churn,omitempty"`
	// Jam makes the one subscriber read at half of Rate while the one publisher
	// offers [Bulk] messages regardless, and adds 200 [Urgent] messages a second.
	Jam bool `json:"jam,omitempty"`
	// Persistent has the broker store each message, and makes each subscriber a
	// durable subscription that acknowledges each. It needs a [StoreConn].
	Persistent bool `json:"persistent,omitempty"`
	// Wait makes each publisher wait until a persistent message is confirmed before
	// it sends the next. Otherwise they are pipelined.
	Wait bool `json:"wait,omitempty"`
	// Requests makes each message a request, which the one subscriber sends back. Its
	// publisher waits for that, and the reply counts as the delivery. It needs a [RequestConn].
	Requests bool `json:"requests,omitempty"`
	// OneConnection makes publishers that wait share a connection.
	OneConnection bool `json:"one_connection,omitempty"`
	// Backlog keeps the durable subscriptions away until the publishers have stopped.
	Backlog bool `json:"backlog,omitempty"`
	// SilentLoss is for a broker that does not report what it drops. What has not
	// come when the subscribers fall quiet is then [Result.Unreported], and no error.
	SilentLoss bool `json:"silent_loss,omitempty"`
	// Warmup runs before the measured Duration.
	Warmup   time.Duration `json:"warmup_ns"`
	Duration time.Duration `json:"duration_ns"`
}

// DefaultScenario is one publisher sending 128 bytes flat out to one subscriber.
func DefaultScenario() Scenario {
	return Scenario{
		Publishers: 1, Subscribers: 1, Size: 128, Subjects: 1,
		Warmup: 500 * time.Millisecond, Duration: 5 * time.Second,
	}
}

// JamScenario offers 20 MB/s of 1 KiB messages to a subscriber that takes
// 10 MB/s. It has no warm-up, because how a jam begins is part of the test.
func JamScenario() Scenario {
	const size = 1 << 10
	return Scenario{
		Publishers: 1, Subscribers: 1, Size: size, Subjects: 1,
		Rate: 20_000_000 / size, Jam: true, Duration: 4 * time.Second,
	}
}

// Validate reports everything that is wrong with the scenario.
func (s Scenario) Validate() error {
	return errors.Join(
		inRange("publishers", s.Publishers, 1, MaxPublishers),
		inRange("subscribers", s.Subscribers, 1, MaxSubscribers),
		inRange("size", s.Size, MinSize, MaxSize),
		inRange("subjects", s.Subjects, 1, MaxSubjects),
		inRange("rate", s.Rate, 0, MaxRate),
		inRange("ahead", s.Ahead, 0, MaxAhead),
		inRange("churn", s.Churn, 0, MaxChurn),
		inRange("warm-up", s.Warmup, 0, MaxDuration),
		inRange("duration", s.Duration, MinDuration, MaxDuration),
		s.conflict(),
	)
}

func inRange[T cmp.Ordered](name string, value, low, high T) error {
	if value < low || value > high {
		return fmt.Errorf("%s is %v: it must be from %v to %v", name, value, low, high)
	}
	return nil
}

func (s Scenario) conflict() error {
	switch {
	case s.OneInFlight && s.Ahead != 0:
		return errors.New("one in flight sets how far ahead publishers may be: give only one of the two")
	case s.Jam && (s.Publishers != 1 || s.Subscribers != 1 || s.Subjects != 1):
		return errors.New("a jam has one publisher, one subscriber and one subject")
	case s.Jam && (s.OneInFlight || s.Ahead != 0 || s.Churn != 0):
		return errors.New("a jam cannot be combined with one in flight, a limit on being ahead, or churn")
	case s.Jam && s.Rate == 0:
		return errors.New("a jam needs a fixed rate: the subscriber reads at half of it")
	case !s.Persistent && (s.Wait || s.Backlog):
		return errors.New("waiting for confirmations and building a backlog need persistent messages")
	case s.Requests && (s.Subscribers != 1 || s.Subjects != 1):
		return errors.New("requests have one subscriber and one subject")
	case s.Requests && (s.Persistent || s.Rate != 0 || s.OneInFlight || s.Ahead != 0 || s.Churn != 0):
		return errors.New("requests cannot be combined with persistent messages, a rate, one in flight, a limit on being ahead, or churn")
	case s.OneConnection && !s.Wait && !s.Requests:
		return errors.New("only publishers that wait can share a connection")
	case s.Persistent && (s.Jam || s.Churn != 0):
		return errors.New("persistent messages cannot be combined with a jam or churn")
	case s.SilentLoss && (s.Persistent || s.Requests):
		return errors.New("persistent messages and requests may not be lost silently")
	case s.Backlog && (s.Rate != 0 || s.OneInFlight || s.Ahead != 0):
		return errors.New("a backlog is built flat out: it cannot be combined with a rate, one in flight, or a limit on being ahead")
	}
	return nil
}

// lead is how many messages each publisher may be ahead of the slowest subscriber.
func (s Scenario) lead() uint64 {
	if s.OneInFlight {
		return 1
	}
	byDefault := max(min(aheadMessages, aheadBytes/s.Size, aheadDeliveries/s.Subscribers), aheadAtLeast)
	return uint64(max(cmp.Or(s.Ahead, byDefault)/s.Publishers, 1))
}

// stampEvery is the number of messages from one time stamp to the next.
// Subscribers report progress only on stamps, so several must fit in the lead.
func (s Scenario) stampEvery() uint64 {
	const (
		sparsest        = 251 // a prime, so as not to fall in step with anyone's batches
		stampsPerSecond = 50_000
	)
	if s.Wait {
		return 1
	}
	if s.Requests { // about one of those that are open at a time
		return uint64(min(sparsest, s.Publishers))
	}
	every := min(sparsest, s.lead()/4)
	if s.Rate > 0 {
		every = min(every, uint64(s.Rate/stampsPerSecond))
	}
	return max(every, 1)
}
