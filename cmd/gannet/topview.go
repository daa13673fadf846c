package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gannetmq/gannet/client"
)

// view is what top shows.
type view struct {
	sample
	backlogs
}

// snapshot is it as plain lines.
func (v view) snapshot() []string {
	lines := append([]string{v.title()}, v.summary()...)
	for _, table := range v.tables() {
		lines = slices.Concat(lines, []string{""}, table[:min(len(table), 1+snapshotRows)])
	}
	return lines
}

// frame is it as a terminal shows it. An alarm takes the place of the title.
func (v view) frame(height int, alarm string) []line {
	lines := []line{{bold, v.title() + "; q quits"}}
	if alarm != "" {
		lines[0] = line{alarming, alarm}
	}
	add := func(style string, texts ...string) {
		for _, text := range texts {
			lines = append(lines, line{style, text})
		}
	}
	add("", v.summary()...)
	tables := v.tables()
	for i, rows := range shareRows(tables, height-len(lines)) {
		if rows > 0 {
			add(bold, "", tables[i][0])
			add("", tables[i][1:1+rows]...)
		}
	}
	return lines
}

// shareRows deals out lines to the tables in turn. A table's first row also needs a blank line and its heading.
func shareRows(tables [][]string, lines int) []int {
	rows := make([]int, len(tables))
	for row := range topRows {
		cost := 1
		if row == 0 {
			cost = 3
		}
		for i, table := range tables {
			if rows[i] == row && row < len(table)-1 && lines >= cost {
				rows[i]++
				lines -= cost
			}
		}
	}
	return rows
}

func (v view) span() time.Duration { return max(v.now.Time.Sub(v.before.Time), time.Millisecond) }

func (v view) title() string {
	title := fmt.Sprintf("%s, up %v, over the last %v", v.now.Time.Local().Format(time.TimeOnly), uptime(v.now), v.span().Round(100*time.Millisecond))
	if v.now.Node != 0 {
		return fmt.Sprintf("node %d alone, %s", v.now.Node, title)
	}
	return title
}

func (v view) summary() []string {
	seconds := v.span().Seconds()
	return summary(v.now, v.before, measure{
		count: func(n uint64) string { return rateCell(float64(n) / seconds) },
		bytes: func(n uint64) string { return byteSize(float64(n)/seconds).String() + "/s" },
	})
}

func rateCell(rate float64) string {
	switch {
	case rate > 0 && rate < 0.1:
		return "<0.1/s"
	case rate < 10:
		return humanize.FtoaWithDigits(rate, 1) + "/s"
	}
	return humanize.Comma(int64(rate+0.5)) + "/s"
}

// tables returns those that have rows, each with its heading first. Names come last, where a long one pushes nothing off the screen.
func (v view) tables() [][]string {
	age := func(oldest time.Time) string {
		if oldest.IsZero() {
			return "-"
		}
		return max(v.now.Time.Sub(oldest), 0).Round(time.Second).String()
	}
	tables := [][]string{
		listing[client.ConnectionInfo]{
			heading: []string{"BEHIND", "OUTBOX", "DROPPED", "STATE", "ID", "CONNECTION"},
			row: func(c client.ConnectionInfo) []string {
				who := fmt.Sprintf("%s (%s at %s)", cmp.Or(c.Name, "-"), c.User, c.Peer)
				return []string{durationCell(c.Behind), outboxCell(c), fmt.Sprint(c.Dropped), stateCell(c), fmt.Sprint(c.ID), who}
			},
		}.lines(v.connections),
		listing[client.QueueInfo]{
			heading: []string{"OWED", "OLDEST", "DEAD-LETTERS", "QUEUE"},
			row: func(q client.QueueInfo) []string {
				return []string{strconv.Itoa(q.Owed), age(q.Oldest), strconv.Itoa(q.DeadLetters), q.Subject}
			},
		}.lines(v.queues),
		listing[client.DurableInfo]{
			heading: []string{"OWED", "OLDEST", "MEMBERS", "DURABLE"},
			row: func(d client.DurableInfo) []string {
				return []string{strconv.Itoa(d.Owed), age(d.Oldest), strconv.Itoa(d.Members), d.Name}
			},
		}.lines(v.durables),
	}
	return slices.DeleteFunc(tables, func(table []string) bool { return len(table) == 1 })
}

func (l listing[T]) lines(items []T) []string {
	var table strings.Builder
	l.writeTable(&table, items)
	return strings.Split(strings.TrimSuffix(table.String(), "\n"), "\n")
}
