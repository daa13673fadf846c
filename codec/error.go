package codec

import (
	"errors"
	"fmt"
)

// Code names a kind of failure. It is an error itself, so that
// errors.Is(err, CodeTooLarge) asks for the kind.
type Code uint16

// Codes that end the connection.
const (
	CodeMalformed Code = 1 + iota
	CodeProtocol
	CodeVersion
	CodeTimeout
	CodeTooManyConnections
	CodeShutDown
	CodeReplaced
	CodeLogin
	CodeLoginBusy
	CodeLicence
	CodeNeedsTLS
	CodeTooSlow
	CodeEjected
)

// Codes that refuse one message or request.
const (
	CodeInvalidSubject Code = 100 + iota
	CodeOutOfRange
	CodeTooLarge
	CodeTooManySubscriptions
	CodeBusy
	CodeUnfinished
	CodeShuttingDown
	CodeUnsupported
	CodeStoreFull
	CodeDiskFailed
	CodeUnknownOutcome
	CodeDamaged
	CodeInUse
	CodeConflict
	CodeNotFound
	CodeForbidden
	CodeLost
	CodeNoListener
	CodeRetriesExhausted
	CodeTopicDeleted
	CodeNoMajority
)

var codeNames = map[Code]string{
	CodeMalformed:            "malformed frame",
	CodeProtocol:             "protocol violation",
	CodeVersion:              "unsupported protocol version",
	CodeTimeout:              "timed out",
	CodeTooManyConnections:   "too many connections",
	CodeShutDown:             "broker shut down",
	CodeInvalidSubject:       "invalid subject",
	CodeOutOfRange:           "out of range",
	CodeTooLarge:             "too large",
	CodeTooManySubscriptions: "too many subscriptions",
	CodeBusy:                 "broker busy",
	CodeUnfinished:           "message unfinished",
	CodeShuttingDown:         "broker shutting down",
	CodeUnsupported:          "not supported",
	CodeReplaced:             "connection replaced",
	CodeLogin:                "login refused",
	CodeLoginBusy:            "login busy",
	CodeLicence:              "licence",
	CodeNeedsTLS:             "TLS required",
	CodeStoreFull:            "store full",
	CodeDiskFailed:           "disk error",
	CodeUnknownOutcome:       "outcome unknown",
	CodeDamaged:              "stored data damaged",
	CodeInUse:                "in use",
	CodeConflict:             "conflict",
	CodeNotFound:             "not found",
	CodeForbidden:            "forbidden",
	CodeLost:                 "lost in transit",
	CodeTooSlow:              "receiver too slow",
	CodeEjected:              "disconnected by an administrator",
	CodeNoListener:           "nobody listens",
	CodeRetriesExhausted:     "retries exhausted",
	CodeTopicDeleted:         "topic deleted",
	CodeNoMajority:           "no majority",
}

func (c Code) Error() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return fmt.Sprintf("error %d", uint16(c))
}

// Fatal reports whether the connection ends after an error with this code.
func (c Code) Fatal() bool { return c < CodeInvalidSubject }

// Error is a failure with its cause, and the content of an ERROR frame.
type Error struct {
	Code  Code
	Cause string
}

// Errorf makes an Error whose cause is formatted as by fmt.Sprintf.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Code.Error() + ": " + e.Cause }

// Unwrap returns the error's Code.
func (e *Error) Unwrap() error { return e.Code }

// CheckRange returns an error that names the range if value is outside it.
func CheckRange[T ~int | ~int64](what string, value, lowest, highest T) error {
	if value < lowest || value > highest {
		return Errorf(CodeOutOfRange, "%s is %v, and must be %v to %v", what, value, lowest, highest)
	}
	return nil
}

// Append appends an ERROR frame. Token names the request or message that
// failed, and is 0 if it had none.
func (e *Error) Append(dst []byte, token uint32) []byte {
	return begin(dst, TypeError).u32(token).failure(e).end(dst)
}

func (w writer) failure(e *Error) writer {
	const maxCauseBytes = 2048
	return append(w.u16(uint16(e.Code)), e.Cause[:min(len(e.Cause), maxCauseBytes)]...)
}

func (r *reader) failure() *Error { return &Error{Code(r.u16()), string(r.remainder())} }

// ParseError parses an ERROR frame.
func ParseError(f Frame) (token uint32, failure *Error, err error) {
	r := read(f)
	return r.u32(), r.failure(), r.done("ERROR")
}

// Coded returns an error as a peer is told of it. One without a code, such as a failed call to another node, leaves the outcome unknown.
func Coded(err error) *Error {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure
	}
	return &Error{Code: CodeUnknownOutcome, Cause: err.Error()}
}
