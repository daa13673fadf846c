package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
)

// jsonFlag is for the commands that list or show something.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print a line of JSON for each item, not a table."`
}

// listing is how to show values of one type.
type listing[T any] struct {
	heading []string
	row     func(T) []string
	// none is said on stderr in place of an empty table.
	none string
}

// print writes a table to stdout, or a line of JSON for each item.
func (l listing[T]) print(items []T, asJSON bool) error {
	out := bufio.NewWriter(os.Stdout) // which keeps an error for Flush
	switch {
	case asJSON:
		for _, item := range items {
			_, _ = out.Write(appendJSON(out.AvailableBuffer(), item))
		}
	case len(items) == 0:
		fmt.Fprintln(os.Stderr, l.none)
	default:
		l.writeTable(out, items)
	}
	return out.Flush()
}

// writeTable is for a writer that keeps its error, or has none.
func (l listing[T]) writeTable(out io.Writer, items []T) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if l.heading != nil {
		_, _ = fmt.Fprintln(table, strings.Join(l.heading, "\t"))
	}
	for _, item := range items {
		cells := l.row(item)
		for i := range cells {
			cells[i] = printable(cells[i])
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
}

// timeCell is a time in the local zone, as --from takes it.
func timeCell(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format(time.RFC3339)
}

// durationCell keeps about three digits.
func durationCell(d time.Duration) string {
	unit := time.Microsecond
	for unit < time.Second && d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}

// optionalCell is for a value whose zero means that there is none.
func optionalCell[T comparable](value T) string {
	var none T
	if value == none {
		return "-"
	}
	return fmt.Sprint(value)
}

// say prints a line of data on stdout. A confirmation is a note.
func say(format string, args ...any) error {
	_, err := fmt.Println(printable(fmt.Sprintf(format, args...)))
	return err
}
