package queue

import "time"

const (
	// dripTime is how much of its own reading a receiver is left to have, beside two round trips.
	dripTime = 2500 * time.Microsecond
	// leastDripBytes is that for one that has not shown any speed.
	leastDripBytes = 12 << 10
	// dripMemory is how long a change of the rate takes to be believed.
	dripMemory = 32 * time.Millisecond
	// The buffer counts as empty when, with little sent, the room has not grown over so many announcements.
	plateauNews = 8
	// probeTime is how often the buffer is drained, to find that room again.
	probeTime = 250 * time.Millisecond
)

// Drip stands in for the credit of a receiver that gives none, from the room that its TCP
// announces: what is missing of the most room is what it has not read. The zero value is ready.
//
// A peer tells of more room mostly when it is sent something, so a Drip always allows a part of
// the rate. That also drains the buffer, until the room stops growing.
type Drip struct {
	// empty is the room of an empty buffer, as found at probedAt, unless it is probing for that.
	empty    int
	probedAt Time
	probing  bool
	// room is the last that was announced, at sampledAt, less what has been sent since.
	room      int
	sampledAt Time
	rate      float64 // bytes a nanosecond
	// While only the least is allowed, best is the most room, which news announcements since have not passed.
	best, news int

	allowed int
}

// Room returns how many more bytes may be sent. While it is above 0 a message may be begun.
func (d *Drip) Room() int { return d.allowed }

// Sent counts all that is sent, allowed or not.
func (d *Drip) Sent(bytes int) { d.room, d.allowed = d.room-bytes, d.allowed-bytes }

// Due reports whether it is worth calling Update.
func (d *Drip) Due(now Time) bool { return d.allowed <= 0 && now-d.sampledAt >= dripTime/8 }

// Update takes in the room that the peer has beyond all that was sent. Only in a jam is the buffer drained from time to time.
func (d *Drip) Update(room int, roundTrip, now Time, jammed bool) {
	if d.sampledAt == 0 {
		*d = Drip{room: room, best: room, sampledAt: now - dripTime}
	} else if jammed && !d.probing && now-d.probedAt >= max(probeTime, 50*roundTrip) {
		d.probing, d.best, d.news = true, room, 0
	}
	elapsed, freed := float64(now-d.sampledAt), room-d.room
	d.rate = max(d.rate+min(elapsed/float64(dripMemory+2*roundTrip), 1)*(float64(freed)/elapsed-d.rate), 0)
	d.room, d.sampledAt, d.empty = room, now, max(d.empty, room)

	goal, part := max(int(d.rate*float64(dripTime+2*roundTrip)), leastDripBytes), 0.75
	if d.probing {
		part = 0.5
	}
	least := min(d.allowed, 0) + min(goal, int(part*elapsed*max(d.rate, leastDripBytes/float64(dripMemory))))
	switch {
	case !d.probing && goal-(d.empty-room) > 0 || room > d.best:
		d.best, d.news = room, 0
	case freed > 0:
		d.news++
	}
	switch {
	case d.news < plateauNews:
	case d.probing:
		d.empty, d.probedAt, d.probing, d.news = d.best, now, false, 0
	default:
		d.probing, d.best, d.news = true, room, 0
	}
	if d.allowed = least; !d.probing {
		d.allowed = max(goal-(d.empty-room), least)
	}
}
