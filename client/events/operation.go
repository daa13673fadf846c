// Package events is typed events: a publisher calls an operation with an argument,
// and the same call is made on each subscriber. No result comes back.
//
// Both sides share one declaration:
//
//	var Report = events.Define[Reading]("report")
//
// An event is an ordinary message. Its payload is the argument, and its headers
// "operation" and "encoding" say what that is.
package events

import (
	"context"
	"fmt"

	"github.com/valyala/bytebufferpool"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

const (
	operationHeader = "operation"
	encodingHeader  = "encoding"

	// usualOptions is how many publish options need no allocation, with the three that are added here.
	usualOptions = 10
)

var payloads bytebufferpool.Pool

// Operation is a named event whose argument is a T. It is safe for concurrent use.
type Operation[T any] struct {
	name     string
	encoding Encoding[T]
}

// Define declares an operation whose argument travels as JSON. A name has 1 to 255 bytes.
func Define[T any](name string) Operation[T] { return DefineWith(name, jsonEncoding[T]{}) }

// DefineWith declares an operation that has another encoding.
func DefineWith[T any](name string, encoding Encoding[T]) Operation[T] {
	return Operation[T]{name, encoding}
}

func (o Operation[T]) check() error {
	if o.encoding == nil {
		return codec.Errorf(codec.CodeOutOfRange, "the operation %q has no encoding; declare it with Define", o.name)
	}
	return codec.CheckRange("the length of an operation's name", len(o.name), 1, codec.MaxNameBytes)
}

// Send is the one-way call. It returns when Conn.Publish would: once the event is
// buffered, or if it is persistent, stored.
func (o Operation[T]) Send(ctx context.Context, c *client.Conn, subject string, argument T, options ...client.PublishOption) error {
	return o.publish(ctx, c, subject, argument, client.PublishOption{}, options)
}

// Call is the two-way call. It returns once the broker has accepted the event, or with the reason why not.
func (o Operation[T]) Call(ctx context.Context, c *client.Conn, subject string, argument T, options ...client.PublishOption) error {
	return o.publish(ctx, c, subject, argument, client.Confirm(), options)
}

func (o Operation[T]) publish(ctx context.Context, c *client.Conn, subject string, argument T, way client.PublishOption, options []client.PublishOption) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	payload := payloads.Get()
	defer payloads.Put(payload)
	if payload.B, err = o.encoding.Append(payload.B, argument); err != nil {
		return fmt.Errorf("cannot encode the argument of %q: %w", o.name, err)
	}
	// The first header of a key counts, so none of the caller's can replace these.
	all := append(make([]client.PublishOption, 0, usualOptions), client.Header(operationHeader, o.name), client.Header(encodingHeader, o.encoding.Name()), way)
	return c.Publish(ctx, subject, payload.B, append(all, options...)...)
}
