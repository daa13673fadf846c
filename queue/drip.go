package queue

import "time"

const (
	// dripTime is how much of its own reading a receiver is left to have, beside two round trips.
	dripTime = 4 * time.Millisecond
	// leastDripBytes is that for one that has not shown any speed.
	leastDripBytes = 16 << 10
	// dripMemory is how long a change of the rate takes to be believed.
	dripMemory = 32 * time.Millisecond
	// plateauTime is how long the room must not grow, with little sent, for the buffer to count as empty.
	plateauTime = 20 * time.Millisecond
	// probeTime is how often the buffer is drained, to find that room again.
	probeTime = 2 * time.Second
	unknown   = 1 << 40
)

// Drip stands in for the credit of a receiver that gives none, from the room that its TCP
// announces: what is missing of the most room is what it has not read. The zero value is ready.
//
// A peer tells of more room mostly when it is sent something, so a Drip never allows less than three
// quarters of the rate. That also drains the buffer, until the room stops growing.
type Drip struct {
	// empty is the room of an empty buffer, as of probedAt.
	empty    int
	probedAt Time
	// room is the last that was announced, at sampledAt, less what has been sent since.
	room      int
	sampledAt Time
	rate      float64 // bytes a nanosecond
	// While only the least is allowed, best is the most room since grewAt.
	best   int
	grewAt Time

	allowed int
}

// Room returns how many more bytes may be sent. While it is above 0 a message may be begun.
func (d *Drip) Room() int { return d.allowed }

// Sent counts all that is sent, allowed or not.
func (d *Drip) Sent(bytes int) { d.room, d.allowed = d.room-bytes, d.allowed-bytes }

// Due reports whether it is worth calling Update.
func (d *Drip) Due(now Time) bool { return d.allowed <= 0 && now-d.sampledAt >= dripTime/8 }

// Update takes in the room that the peer has beyond all that was sent.
func (d *Drip) Update(room int, roundTrip, now Time) {
	elapsed := now - d.sampledAt
	if d.sampledAt == 0 {
		d.room, d.allowed, elapsed = room, 0, dripTime
	}
	if d.probedAt == 0 || now-d.probedAt >= max(probeTime, 50*roundTrip) {
		d.empty, d.probedAt, d.best, d.grewAt = unknown, now, room, now
	}
	weight := min(float64(elapsed)/float64(dripMemory+2*roundTrip), 1)
	d.rate = max(d.rate+weight*(float64(room-d.room)/float64(elapsed)-d.rate), 0)
	d.room, d.sampledAt, d.empty = room, now, max(d.empty, room)

	goal := max(int(d.rate*float64(dripTime+2*roundTrip)), leastDripBytes)
	least := min(d.allowed, 0) + int(min(float64(goal), max(d.rate, leastDripBytes/float64(plateauTime))*float64(elapsed)*3/4))
	switch lacking := goal - (d.empty - room); {
	case lacking > max(least, 0) || room > d.best:
		d.best, d.grewAt = room, now
	case now-d.grewAt >= plateauTime+2*roundTrip:
		d.empty, d.best, d.grewAt = room, room, now
	}
	d.allowed = max(goal-(d.empty-room), least)
}
