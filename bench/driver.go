package bench

import "context"

// A Driver connects the load generator to one kind of broker.
//
// Subjects and patterns are in Gannet's syntax: levels separated by dots, with
// "*" for one level and ">" for the rest. A driver translates them if it must.
type Driver interface {
	// Connect opens a connection that does not reconnect. ctx lasts as long as
	// the run, so the connection may use it to abandon calls that block.
	Connect(ctx context.Context, events Events) (Conn, error)
}

// Linked is the [Driver] for two brokers, of which one passes messages on to the
// other. Publishers connect through the embedded driver, and subscribers through Far.
type Linked struct {
	Driver
	Far Driver
}

// Events is how a connection reports trouble. Both functions are always set, and
// may be called from any goroutine.
type Events struct {
	// Lost reports messages that a subscription of this connection will not get,
	// or that it has published and that have not reached the broker.
	Lost func(count uint64)
	// Failed reports that the connection has ended, or is of no further use.
	Failed func(cause error)
}

// A Conn is a connection that either publishes or subscribes.
type Conn interface {
	// Publisher returns a function that publishes to the given subjects, so that
	// the work of translating them is done once and not for every message.
	Publisher(subjects []string, class Class) PublishFunc
	// Send starts on their way any messages that the driver holds in a batch. It
	// is called whenever the publisher is about to wait.
	Send() error
	// Subscribe returns once the broker has the subscription. It is safe for
	// concurrent use. The handler gets one payload at a time and only borrows it.
	Subscribe(pattern string, handler func(payload []byte)) (unsubscribe func() error, err error)
	// Close ends the connection and any call that is blocked on it.
	Close() error
}

// A PublishFunc publishes to the subject with the given index. It must not keep
// the payload.
type PublishFunc func(subject int, payload []byte) error

// A Class says how much a message matters. Brokers with no such notion ignore it.
type Class int

const (
	// Normal messages are published with the broker's defaults.
	Normal Class = iota
	// Bulk messages are the first to be dropped.
	Bulk
	// Urgent messages overtake all others and are the last to be dropped.
	Urgent
)
