package codec

import (
	"math/bits"
	"time"
)

// Status is a broker's gauges, and its counts since it started.
type Status struct {
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`
	Loops   int       `json:"loops"`
	// Node is the ID of a cluster's node, whose own all these figures are. It is 0 for a single broker.
	Node uint32 `json:"node,omitzero"`

	Connections    int `json:"connections"`
	MaxConnections int `json:"max_connections"`
	Subscriptions  int `json:"subscriptions"`
	// Jammed is the connections that have messages waiting, and Paced those that are being paced.
	Jammed int `json:"jammed"`
	Paced  int `json:"paced"`
	// Behind is how long the oldest message in any outbox has waited.
	Behind time.Duration `json:"behind_ns"`
	// Waiting is the messages in all outboxes, and OutboxBytes their memory.
	Waiting     uint64 `json:"waiting"`
	OutboxBytes int    `json:"outbox_bytes"`
	BudgetBytes int    `json:"budget_bytes"`

	// A message counts once as published, and once for each subscription as delivered or among the Drops.
	Published uint64 `json:"published"`
	Refused   uint64 `json:"refused"`
	Delivered uint64 `json:"delivered"`
	Drops     Drops  `json:"drops"`
	// Lost is what was published over UDP and did not arrive.
	Lost         uint64 `json:"lost"`
	ReadBytes    uint64 `json:"read_bytes"`
	WrittenBytes uint64 `json:"written_bytes"`
	// Delay is how long the delivered messages have waited in an outbox.
	Delay Histogram `json:"delay"`

	// Store is nil for a broker that has none.
	Store *StoreStatus `json:"store,omitempty"`
}

// StoreStatus is the store's part of a Status.
type StoreStatus struct {
	StoreInfo
	Durables int `json:"durables"`
	// OwedBytes is the size of what is owed or retained, and Queued counts what is in queues or dead letters.
	OwedBytes int64 `json:"owed_bytes"`
	Queued    int   `json:"queued"`
	// Fsync is how long the writes to the log have taken, each with its fsync.
	Fsync Histogram `json:"fsync"`
}

// Drops counts the messages that subscriptions did not get, by reason.
type Drops struct {
	// Overflow is for a full outbox, and Budget for one that the memory budget has cut back.
	Overflow ByQoS `json:"overflow"`
	Budget   ByQoS `json:"budget"`
	Expired  ByQoS `json:"expired"`
	// Gone is for a subscription or a connection that has ended.
	Gone ByQoS `json:"gone"`
	// Unsendable is for what became forbidden while it waited, or what an MQTT client cannot take.
	Unsendable ByQoS `json:"unsendable"`
	// Removed is for what left the store before its turn.
	Removed ByQoS `json:"removed"`
}

// ByQoS has a count for each QoS, and last one for persistent messages.
type ByQoS [MaxQoS + 2]uint64

// Add counts messages of a class.
func (b *ByQoS) Add(class Class, count uint64) {
	if class.Persistent() {
		b[MaxQoS+1] += count
	} else {
		b[class.QoS()] += count
	}
}

// reason is a field of Drops, with its name in JSON.
type reason struct {
	name   string
	counts *ByQoS
}

func (d *Drops) reasons() [6]reason {
	return [...]reason{
		{"overflow", &d.Overflow}, {"budget", &d.Budget}, {"expired", &d.Expired},
		{"gone", &d.Gone}, {"unsendable", &d.Unsendable}, {"removed", &d.Removed},
	}
}

// Reasons yields each with its name in JSON.
func (d *Drops) Reasons() func(yield func(string, *ByQoS) bool) {
	return func(yield func(string, *ByQoS) bool) {
		for _, r := range d.reasons() {
			if !yield(r.name, r.counts) {
				return
			}
		}
	}
}

// Merge adds the counts of another.
func (d *Drops) Merge(other *Drops) {
	sums := d.reasons()
	for i, r := range other.reasons() {
		for qos, count := range r.counts {
			sums[i].counts[qos] += count
		}
	}
}

// HistogramUnit is the bound of a Histogram's first bucket. Each next one has twice the bound, and the last has none.
const HistogramUnit = 50 * time.Microsecond

// Histogram counts durations.
type Histogram struct {
	Counts [22]uint64 `json:"counts"`
	// Seconds is their sum.
	Seconds float64 `json:"seconds"`
}

// Add counts a duration so many times.
func (h *Histogram) Add(d time.Duration, times uint64) {
	h.Counts[min(bits.Len64(uint64(max(d-1, 0)/HistogramUnit)), len(h.Counts)-1)] += times
	h.Seconds += d.Seconds() * float64(times)
}

// Merge adds the counts of another.
func (h *Histogram) Merge(other *Histogram) {
	for i, n := range other.Counts {
		h.Counts[i] += n
	}
	h.Seconds += other.Seconds
}

// Count returns how many durations there are.
func (h *Histogram) Count() (sum uint64) {
	for _, n := range h.Counts {
		sum += n
	}
	return sum
}
