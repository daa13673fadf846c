package wal

import (
	"errors"
	"fmt"
)

var (
	// ErrLocked says that the log is open elsewhere.
	ErrLocked = errors.New("in use by another process")
	// ErrUncertain marks a failed Append whose entry may be there after a crash.
	// The next Append that succeeds removes it for good.
	ErrUncertain = errors.New("the entry may still be on the disk")

	errNotReady = errors.New("the log is closed, or has not been recovered")
)

// DamageError says that stored bytes are wrong or missing.
type DamageError struct {
	Path   string
	Offset int64
	Cause  string
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged at offset %d: %s", e.Path, e.Offset, e.Cause)
}
