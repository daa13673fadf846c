package courier

import (
	"cmp"
	"errors"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/store"
	"github.com/gannetmq/gannet/queue"
)

// descriptorRetry is the pause while the process has no descriptor to open a file with.
const descriptorRetry = 50 * time.Millisecond

func (c *Courier) send(d *dispatch) {
	con := d.consumer
	if con == nil {
		d.client.port.post(&letter{client: d.client, call: d.call, settled: d.settled, late: d.late})
		return
	}
	for !d.Empty() {
		r, err := c.read(d)
		if err != nil {
			c.skip(d, err)
			return
		}
		l := letter{consumer: con, delivery: Delivery{ID: cmp.Or(r.Head.Alias, r.ID), Label: Label{Stored: d.stored, Floor: d.floor, Sender: r.Head.Sender}}}
		if packetBytes := con.client.PacketBytes; goesAsItIs(r, packetBytes) {
			l.delivery.Run = copyRun(r, d.Span, packetBytes)
		} else {
			l.delivery.Run = reframe(r, d.From, packetBytes)
		}
		l.delivery.Number, l.delivery.Deadline, l.delivery.Class = d.From, d.deadline, codec.NewClass(codec.Persistent, codec.MaxQoS, d.priority)
		if d.From += uint64(l.delivery.Count); d.Empty() {
			l.delivery.HeldBytes = int32(d.heldBytes)
		}
		con.client.port.post(&l)
	}
}

func (c *Courier) read(d *dispatch) (*partition.Record, error) {
	for {
		r, err := c.reader.Find(d.Location, d.From)
		if err == nil || !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE) {
			return r, err
		}
		c.ringPorts()
		select {
		case <-time.After(descriptorRetry):
		case <-c.stop:
			return nil, err
		}
	}
}

func goesAsItIs(r *partition.Record, packetBytes int) bool {
	return !r.Split && r.AlsoBytes == 0 && len(r.Body) <= packetBytes
}

// copyRun returns the messages that go as they are, from the record's present one
// on. They are copied, so that a slow receiver pins no more than it waits for.
func copyRun(r *partition.Record, span codec.Span, packetBytes int) queue.Run {
	frames, number := r.Bytes, span.From+1
	for ; number < span.To && r.Seek(number) && goesAsItIs(r, packetBytes); number++ {
		frames = frames[:len(frames)+len(r.Bytes)]
	}
	buffer := queue.Copy(frames)
	return queue.Run{Frames: buffer.B, Buffer: buffer, Count: int32(number - span.From)}
}

// reframe returns the record's present message on the subject of one of its numbers.
func reframe(r *partition.Record, number uint64, packetBytes int) queue.Run {
	e, body, skip := r.Envelope, r.Body[r.AlsoBytes:], number-r.Number
	for range e.EachAddress(r.Body[:r.AlsoBytes]) {
		if skip == 0 {
			break
		}
		skip--
	}
	if len(body) > packetBytes {
		var unmetered queue.Meter
		return queue.SplitRun(&unmetered, &e, r.Buffer.View(body), 0)
	}
	e.Split = false
	buffer := queue.Take(len(r.Bytes) + codec.MaxAddressBytes)
	buffer.B = append(e.Append(buffer.B), body...)
	return queue.Run{Frames: buffer.B, Buffer: buffer, Count: 1}
}

// skip reports messages that cannot be read. If they are owed they stay so.
func (c *Courier) skip(d *dispatch, cause error) {
	con := d.consumer
	c.config.Logger.Error("cannot deliver stored messages; 'gannet store repair' saves the rest", "count", d.Len(), "error", cause)
	warning := codec.Errorf(codec.CodeDamaged, "%d of the messages for %s cannot be read: %v", d.Len(), con.pattern, cause)
	con.client.port.post(&letter{call: func() { con.client.peer.Warn(warning) }})

	c.partition.Lock()
	defer c.partition.Unlock()
	if c.release(con, d.priority, d.heldBytes); d.stored.Owed {
		con.window.unsent.Remove(d.Span)
		for lane, part := range c.owing(con, d.Span) {
			c.feedOf(lane).unreadable.Add(part)
		}
		c.seat(con)
	} else if !con.terms.Peek {
		lost := store.Losses{Dropped: uint64(d.Len())}
		con.client.port.post(&letter{call: func() { con.subscriber.Lost(lost) }})
	}
	c.checkDrained(con)
	c.wakeIfDue()
}
