package bench

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Result is what a run measured.
type Result struct {
	Scenario Scenario `json:"scenario"`

	// The counts cover the whole run, warm-up included. Each subscriber should get
	// each message, so Delivered + Lost = Published × Subscribers, unless a jam
	// ended in a disconnection or the scenario allows silent loss.
	Published uint64 `json:"published"`
	Delivered uint64 `json:"delivered"`
	Lost      uint64 `json:"reported_lost"`

	// The rates cover the measured window, which lasted Seconds. But deliveries
	// from a backlog are timed from joining it until the broker has the last acknowledgement.
	Seconds             float64 `json:"seconds"`
	DeliveriesPerSecond float64 `json:"deliveries_per_second"`
	BytesPerSecond      float64 `json:"bytes_per_second"`
	ConfirmedPerSecond  float64 `json:"confirmed_per_second,omitempty"`
	ChurnPerSecond      float64 `json:"churn_per_second,omitempty"`

	// Latency runs from when a message should have been sent until its handler
	// began, so a broker that holds up the publisher is charged for it. In a jam
	// it covers the urgent messages only, and a backlog has none. For a request it
	// runs until the reply.
	Latency Latency `json:"latency"`
	// Lateness is the part of Latency that passed before the publish call, at a
	// fixed rate.
	Lateness Latency `json:"lateness,omitzero"`
	// ConfirmLatency is how long the publish call took, if publishers wait.
	ConfirmLatency Latency `json:"confirm_latency,omitzero"`

	// Jam is set for a jam, in which BytesPerSecond is what the reader got.
	Jam *JamResult `json:"jam,omitempty"`
}

// Unreported is how many deliveries neither arrived nor were reported lost.
func (r Result) Unreported() uint64 {
	return r.Published*uint64(r.Scenario.Subscribers) - r.Delivered - r.Lost
}

// Latency summarises a sample of delays, in microseconds.
type Latency struct {
	Samples int64   `json:"samples"`
	P50     float64 `json:"p50_us"`
	P90     float64 `json:"p90_us"`
	P99     float64 `json:"p99_us"`
	P999    float64 `json:"p999_us"`
	Max     float64 `json:"max_us"`
}

// A JamResult is how the slow reader and the urgent messages fared.
type JamResult struct {
	UrgentSent   uint64 `json:"urgent_sent"`
	UrgentLost   uint64 `json:"urgent_lost"`
	Disconnected bool   `json:"disconnected"`
}

// WriteTable writes the result for a person to read.
func (r Result) WriteTable(w io.Writer) error {
	var table strings.Builder
	row := func(name, format string, values ...any) {
		fmt.Fprintf(&table, "%-16s%s\n", name, fmt.Sprintf(format, values...))
	}
	row("scenario", "%s", r.Scenario)
	row("messages", "%s published, %s delivered, %s reported lost", whole(r.Published), whole(r.Delivered), whole(r.Lost))
	if r.Scenario.Persistent {
		row("stored", "%s messages/s, %.1f MB/s", whole(r.ConfirmedPerSecond), r.ConfirmedPerSecond*float64(r.Scenario.Size)/1e6)
	}
	if r.Scenario.Wait {
		row("confirmed after", "%s", r.ConfirmLatency)
	}
	row("throughput", "%s deliveries/s, %.1f MB/s", whole(r.DeliveriesPerSecond), r.BytesPerSecond/1e6)
	if r.Scenario.Churn > 0 {
		row("churn", "%s subscriptions made and ended a second", whole(r.ChurnPerSecond))
	}
	if r.Jam != nil {
		row("urgent", "%s sent, %s lost", whole(r.Jam.UrgentSent), whole(r.Jam.UrgentLost))
		row("urgent latency", "%s", r.Latency)
		row("disconnected", "%t", r.Jam.Disconnected)
	} else if !r.Scenario.Backlog {
		row("latency", "%s", r.Latency)
	}
	if r.Lateness.Samples > 0 {
		row("sent late by", "%s", r.Lateness)
	}
	_, err := io.WriteString(w, table.String())
	return err
}

// String describes the scenario in one line.
func (s Scenario) String() string {
	parts := []string{fmt.Sprintf("%d → %d", s.Publishers, s.Subscribers), humanize.IBytes(uint64(s.Size))}
	if s.Subjects > 1 {
		parts = append(parts, whole(s.Subjects)+" subjects")
	}
	if s.Persistent {
		parts = append(parts, "persistent")
	}
	if s.Backlog {
		parts = append(parts, "read afterwards")
	}
	if s.Rate > 0 {
		parts = append(parts, whole(s.Rate)+" messages/s")
	}
	switch {
	case s.Jam:
		parts = append(parts, "read at half that rate")
	case s.OneInFlight:
		parts = append(parts, "one in flight")
	case s.Requests:
		parts = append(parts, "waiting for each reply")
	case s.Wait:
		parts = append(parts, "waiting for each confirmation")
	case s.Rate == 0:
		parts = append(parts, "flat out")
	}
	return strings.Join(parts, ", ") + ", for " + s.Duration.String()
}

// String lists the percentiles.
func (l Latency) String() string {
	if l.Samples == 0 {
		return "no samples"
	}
	return fmt.Sprintf("p50 %v, p90 %v, p99 %v, p99.9 %v, max %v",
		rounded(l.P50), rounded(l.P90), rounded(l.P99), rounded(l.P999), rounded(l.Max))
}

// rounded keeps the three digits that the histogram can vouch for.
func rounded(microseconds float64) time.Duration {
	delay, unit := time.Duration(microseconds*1e3), time.Nanosecond
	for delay >= 1000*unit {
		unit *= 10
	}
	return delay.Round(unit)
}

func whole[T int | uint64 | float64](n T) string {
	return humanize.Comma(int64(math.Round(float64(n))))
}
