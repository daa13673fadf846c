package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/gannetmq/gannet/client"
)

// tally turns the outcomes of persistent messages, in the order of their lines,
// into remarks, and into an error that says where to resume.
type tally struct {
	to     io.Writer
	byLine bool

	// stored counts the lines before the first failure.
	stored, duplicates int
	transient          bool
	failure            error
	// These count the lines that were on their way behind it.
	storedLater, unknownLater int
}

func (t *tally) add(confirmation *client.Confirmation, err error) {
	switch {
	case t.failure == nil && err == nil:
		t.stored++
		t.remark(confirmation)
	case t.failure == nil && t.byLine:
		t.failure = fmt.Errorf("line %d: %w", t.stored+1, err)
	case t.failure == nil:
		t.failure = err
	case err == nil:
		t.storedLater++
	case errors.Is(err, client.ErrUnknownOutcome):
		t.unknownLater++
	}
}

func (t *tally) remark(confirmation *client.Confirmation) {
	if confirmation.Transient() && !t.transient {
		t.transient = true
		_, _ = fmt.Fprintln(t.to, "transient: the broker keeps messages in memory only, until it stops")
	}
	if !confirmation.Duplicate() {
		return
	}
	if t.duplicates++; t.duplicates == 1 {
		which := "this key"
		if t.byLine {
			which = fmt.Sprintf("the key of line %d", t.stored)
		}
		_, _ = fmt.Fprintf(t.to, "duplicate: message %d has %s, so it was not stored again\n", confirmation.ID(), which)
	}
}

// conclude is given why the input was not read to its end, or nil.
func (t *tally) conclude(stopped error) error {
	if t.duplicates > 1 {
		_, _ = fmt.Fprintf(t.to, "%d of %d lines were duplicates\n", t.duplicates, t.stored)
	}
	err := cmp.Or(t.failure, stopped)
	if err == nil || !t.byLine {
		return err
	}
	switch {
	case t.stored == 1:
		err = fmt.Errorf("%w; line 1 is stored", err)
	case t.stored > 1:
		err = fmt.Errorf("%w; lines 1 to %d are stored", err, t.stored)
	}
	if t.storedLater > 0 {
		err = fmt.Errorf("%w; the broker also stored %s", err, counted(t.storedLater, "later line"))
	}
	if t.unknownLater > 0 {
		err = fmt.Errorf("%w; %s may be stored too", err, counted(t.unknownLater, "later line"))
	}
	return err
}
