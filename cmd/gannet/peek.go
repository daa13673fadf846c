package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/client"
)

const (
	// peekRows bounds a table, which is held in memory and meant to be read.
	peekRows          = 100
	excerptCharacters = 60
)

// peekArguments is what queue peek, queue dead and retained share.
type peekArguments struct {
	Pattern pattern    `arg:"" optional:"" default:">" help:"The subjects, such as 'eu.>'. Default: all."`
	Count   *int       `placeholder:"N" help:"Show the first N. Default: ${peek_rows} in a table, and all with --json."`
	JSON    bool       `name:"json" help:"Print each whole message as a line of JSON, not a table."`
	Broker  brokerFlag `embed:""`
}

func peekDefaults() kong.Vars { return kong.Vars{"peek_rows": strconv.Itoa(peekRows)} }

// AfterApply is called by Kong.
func (a *peekArguments) AfterApply() error { return positive("--count", valueOr(a.Count, 1)) }

// peekTarget is what a command looks at.
type peekTarget struct {
	peek          func(*client.Conn, context.Context, string, client.Handler) error
	pattern, what string
}

func (a *peekArguments) show(target peekTarget) error {
	if a.JSON {
		out, format := bufio.NewWriterSize(os.Stdout, largestBatchBytes), jsonFormat(false)
		_, err := a.peek(target, valueOr(a.Count, math.MaxInt), func(m *client.Message) error {
			_, err := out.Write(format(out.AvailableBuffer(), m))
			return err
		})
		return cmp.Or(out.Flush(), err)
	}

	var rows [][]string
	more, err := a.peek(target, valueOr(a.Count, peekRows), func(m *client.Message) error {
		rows = append(rows, []string{strconv.FormatUint(m.ID(), 10), timeCell(m.Time()), m.Subject(), byteSize(len(m.Data)).String(), excerpt(m.Data)})
		return nil
	})
	if err != nil && len(rows) == 0 {
		return err
	}
	table := listing[[]string]{
		heading: []string{"ID", "TIME", "SUBJECT", "SIZE", "DATA"},
		row:     func(cells []string) []string { return cells },
		none:    "there are no " + target.what + " under " + printable(string(a.Pattern)),
	}
	if err = cmp.Or(table.print(rows, false), err); more {
		fmt.Fprintf(os.Stderr, "there are more %s; raise --count, or give --json for all\n", target.what)
	}
	return err
}

// peek passes up to limit messages to use, and reports whether there were more.
func (a *peekArguments) peek(target peekTarget, limit int, use client.Handler) (more bool, err error) {
	errMore := errors.New("there are more")
	peeking, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	conn, err := a.Broker.connect(client.Name("gannet peek"), client.NoReconnect(), client.OnError(func(err error) {
		fmt.Fprintln(os.Stderr, printable(err.Error())) // a damaged message; the rest still come
	}))
	if err != nil {
		return false, err
	}
	err = target.peek(conn, peeking, target.pattern, func(m *client.Message) error {
		if peeking.Err() != nil {
			return nil
		}
		if limit--; limit < 0 {
			stop(errMore)
		} else if err := use(m); err != nil {
			stop(err)
		}
		return nil
	})
	if err = cmp.Or(context.Cause(peeking), err, conn.Close()); errors.Is(err, errMore) {
		return true, nil
	}
	return false, err
}

func excerpt(payload []byte) string {
	const ellipsis = "..."
	start := string(payload[:min(len(payload), 4*excerptCharacters+1)])
	if short := fmt.Sprintf("%.*s", excerptCharacters, start); len(short) < len(payload) {
		return short + ellipsis
	}
	return start
}
