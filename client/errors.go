package client

import (
	"errors"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/dial"
)

// Test for these with errors.Is. The error that wraps one says what happened.
var (
	// ErrNoBroker is returned by Connect when no address took the connection.
	ErrNoBroker = errors.New("cannot connect to a broker")
	// ErrInvalidURL is returned by Connect for a URL that it cannot use.
	ErrInvalidURL = dial.ErrInvalidURL
	// ErrClosed is returned after Close or Drain.
	ErrClosed = errors.New("the connection is closed")
	// ErrDisconnected says that the connection broke. Messages that were on
	// their way may or may not have reached the broker.
	ErrDisconnected = errors.New("the connection was lost")
	// ErrBufferFull is returned by a fire-and-forget publish that would have to wait.
	ErrBufferFull = errors.New("the client's buffer is full")
	// ErrExpired says that a message's TTL ended before it could be sent.
	ErrExpired = errors.New("a message expired in the client's buffer")
	// ErrUnsubscribed is returned for an acknowledgement that comes after its subscription's end.
	ErrUnsubscribed = errors.New("the subscription has ended")
)

// The library and the broker both report these kinds of error.
const (
	// ErrInvalidSubject is for a subject, pattern or channel that is misspelled.
	ErrInvalidSubject = codec.CodeInvalidSubject
	// ErrOutOfRange is for an option's value.
	ErrOutOfRange = codec.CodeOutOfRange
	// ErrTooLarge is for a payload or headers above the limit.
	ErrTooLarge = codec.CodeTooLarge
	// ErrTooManyConnections and ErrTooManySubscriptions are for the broker's limits.
	ErrTooManyConnections   = codec.CodeTooManyConnections
	ErrTooManySubscriptions = codec.CodeTooManySubscriptions
	// ErrLogin is for an unknown user, a wrong password, or a namespace that is not the user's.
	ErrLogin = codec.CodeLogin
	// ErrLoginBusy says that the password was not checked, as too many logins wait or have failed.
	ErrLoginBusy = codec.CodeLoginBusy
	// ErrLicence says that the namespace's licence is invalid or has expired.
	ErrLicence = codec.CodeLicence
	// ErrNeedsTLS is for a plain connection to a broker that requires TLS.
	ErrNeedsTLS = codec.CodeNeedsTLS
	// ErrBusy says that the broker has no memory at present for a large message, a reply, or the copies of links,
	// or that a node is not drained yet.
	ErrBusy = codec.CodeBusy
	// ErrUnfinished says that a large message's packets came too slowly.
	ErrUnfinished = codec.CodeUnfinished
	// ErrLost says that non-persistent messages sent over UDP did not arrive. It comes in a LostError.
	ErrLost = codec.CodeLost
	// ErrTooSlow comes with ErrDisconnected if a topic's overflow policy has ended the connection.
	ErrTooSlow = codec.CodeTooSlow
	// ErrEjected says that an administrator has ended the connection.
	ErrEjected = codec.CodeEjected
	// ErrNoListener says that a request, or a message to a private address, has no subscription to go to.
	ErrNoListener = codec.CodeNoListener
	// ErrRetriesExhausted ends a subscription that has failed more often than its RetryCount allows.
	ErrRetriesExhausted = codec.CodeRetriesExhausted
	// ErrTopicDeleted tells OnError that a topic under one of the subscriptions is gone. They go on.
	ErrTopicDeleted = codec.CodeTopicDeleted
	// ErrShuttingDown says that the broker refused a message because it is stopping.
	ErrShuttingDown = codec.CodeShuttingDown
	// ErrShutDown comes with ErrDisconnected if the broker stopped in good order:
	// all that it had for the connection was delivered, or reported lost.
	ErrShutDown = codec.CodeShutDown

	// ErrStoreFull and ErrDiskFailed say that a persistent message was not stored.
	ErrStoreFull  = codec.CodeStoreFull
	ErrDiskFailed = codec.CodeDiskFailed
	// ErrUnknownOutcome says that a persistent message may or may not be stored, or that a change is not in force on all nodes yet.
	ErrUnknownOutcome = codec.CodeUnknownOutcome
	// ErrNoMajority says that a cluster cannot reach most copies of a partition, or of its catalog.
	// A persistent message was not stored, unless the error matches ErrUnknownOutcome too.
	ErrNoMajority = codec.CodeNoMajority
	// ErrDamaged says that a stored message failed its checksum, and was not delivered.
	ErrDamaged = codec.CodeDamaged
	// ErrInUse says that a durable subscription has a member that is in the way, or that a topic has messages that are owed.
	ErrInUse = codec.CodeInUse
	// ErrConflict says that a durable subscription of that name has other settings, that a topic
	// or link exists already, or that a change to the users does not fit those that there are.
	ErrConflict = codec.CodeConflict
	// ErrNotFound says that there is no durable subscription, topic, link, user or node of that name.
	ErrNotFound = codec.CodeNotFound
	// ErrForbidden is for what the user's rules do not allow, another user's durable
	// subscription, or what only an administrator may do.
	ErrForbidden = codec.CodeForbidden
	// ErrUnsupported is for persistence on a channel or on a broker without a store, and for asking a single broker about its cluster.
	ErrUnsupported = codec.CodeUnsupported
)
