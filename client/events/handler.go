package events

import (
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// refusalDelay keeps a queue's message that no worker understands from going round at full speed.
const refusalDelay = time.Second

// These are why an event was not handled. They come in an *Error.
var (
	ErrUnknownOperation = errors.New("unknown operation")
	ErrOtherEncoding    = errors.New("other encoding")
	ErrUndecodable      = errors.New("undecodable argument")
)

// Error tells the connection's OnError of an event that reached no function.
type Error struct {
	Subject string
	// Operation is the name in the event's header, or "".
	Operation string
	// Err is or wraps ErrUnknownOperation, ErrOtherEncoding or ErrUndecodable.
	Err error
}

func (e *Error) Error() string {
	if e.Operation == "" {
		return fmt.Sprintf("the event on %s: %v: its header %q is missing or empty", e.Subject, e.Err, operationHeader)
	}
	return fmt.Sprintf("the event %.255q on %s: %v", e.Operation, e.Subject, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Case is an operation together with the function that handles it.
type Case struct {
	operation string
	handle    client.Handler
	err       error
}

// On returns the Case in which handle gets each call of the operation. The
// message and what handle returns are as for a client.Handler.
func (o Operation[T]) On(handle func(m *client.Message, argument T) error) Case {
	if err := o.check(); err != nil || handle == nil {
		return Case{err: err}
	}
	encoding := o.encoding.Name()
	return Case{operation: o.name, handle: func(m *client.Message) error {
		named := m.HeaderBytes(encodingHeader)
		if named == nil {
			named = []byte(jsonName)
		}
		if string(named) != encoding {
			return reject(m, fmt.Errorf("%w: it is %.255q, and must be %q", ErrOtherEncoding, string(named), encoding))
		}
		argument, err := o.encoding.Decode(m.Data)
		if err != nil {
			return reject(m, fmt.Errorf("%w: %w", ErrUndecodable, err))
		}
		return handle(m, argument)
	}}
}

// Handler returns the handler, for Conn.Subscribe, that passes each event to the
// Case of its operation. It fails with client.ErrConflict if an operation has two.
//
// An event that fits no Case is reported to OnError as an *Error, and acknowledged.
// If it is from a queue it is refused instead, for another worker or the dead letters.
func Handler(cases ...Case) (client.Handler, error) {
	handlers := make(map[string]client.Handler, len(cases))
	for _, c := range cases {
		switch {
		case c.err != nil:
			return nil, c.err
		case c.handle == nil:
			return nil, codec.Errorf(codec.CodeOutOfRange, "a case has no function; make it with On")
		case handlers[c.operation] != nil:
			return nil, codec.Errorf(codec.CodeConflict, "the operation %q has two cases, and may have one", c.operation)
		}
		handlers[c.operation] = c.handle
	}
	return func(m *client.Message) error {
		if handle := handlers[string(m.HeaderBytes(operationHeader))]; handle != nil {
			return handle(m)
		}
		return reject(m, ErrUnknownOperation)
	}, nil
}

// reject gives the verdict itself, so that the error is reported and is no failure:
// the event would fare no better if it came again.
func reject(m *client.Message, reason error) error {
	// A verdict fails only once the subscription has ended, which is reported by itself.
	if m.Queued() {
		_ = m.Refuse(refusalDelay)
	} else {
		_ = m.Ack()
	}
	return &Error{Subject: m.Subject(), Operation: m.Header(operationHeader), Err: reason}
}
