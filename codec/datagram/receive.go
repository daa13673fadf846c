package datagram

import "github.com/gannetmq/gannet/queue"

// receiver accepts each number once, in whichever form it comes first.
type receiver struct {
	unpacker
	// All numbers before next have come, and none from end on.
	next, end count
	// held has the ordered chunks, if any, of each datagram behind a gap.
	held map[count]*queue.Buffer
	// latest is the highest serial so far, and latestGapless what it was when no number was missing.
	latest, latestGapless count
	owesReport            bool
	// owesReceipt says that a report must show the gaps, which one in DATA cannot.
	owesReceipt bool
	frugal      bool
}

func (r *receiver) release() {
	r.unpacker.release()
	for _, chunks := range r.held {
		chunks.Release()
	}
	r.held = nil
}

// receive takes in a DATA datagram.
func (r *receiver) receive(number, serial count, chunks []byte, span int) (err error) {
	ahead := number.since(r.next)
	if ahead >= span || ahead > 0 && (!r.greeted || r.frugal && len(r.held) >= FirstWindow) {
		return nil
	}
	if serial.since(r.latest) > 0 {
		r.latest = serial
	}
	if _, isHeld := r.held[number]; ahead >= 0 && !isHeld {
		err = r.accept(number, chunks)
	}
	if r.owesReport, r.owesReceipt = true, r.held != nil; !r.owesReceipt {
		r.latestGapless = r.latest
	}
	return err
}

func (r *receiver) accept(number count, chunks []byte) (err error) {
	late := number.since(r.end) < 0
	if !late {
		if number != r.end {
			r.interrupt()
		}
		r.end = number + 1
	}
	if number != r.next {
		r.hold(number, nil)
	}
	var c chunk
	for hasChunk(chunks) && err == nil {
		if chunks, err = c.parse(chunks); err != nil {
			return err
		}
		switch {
		case c.sort() == ordered && number == r.next:
			err = r.ordered(&c, late)
		case c.sort() == ordered:
			r.hold(number, &c)
		case late:
			r.bury(&c, 0)
		case c.sort() == tombstone:
			r.interrupt()
			r.bury(&c, 0)
		default:
			err = r.loose(&c)
		}
	}
	if err != nil || number != r.next {
		return err
	}
	return r.advance()
}

// hold notes a number that has come behind a gap, and keeps a chunk of it unless that is nil.
func (r *receiver) hold(number count, c *chunk) {
	if r.held == nil {
		r.held = map[count]*queue.Buffer{}
	}
	kept := r.held[number]
	if c != nil {
		room := c.headBytes() + c.length
		if kept != nil {
			room += len(kept.B)
		}
		kept = new(queue.Meter).Grow(kept, room)
		kept.B = c.append(kept.B)
	}
	r.held[number] = kept
}

// advance passes the number that has just come, and delivers what was held behind it.
func (r *receiver) advance() error {
	for r.next++; r.next != r.end; r.next++ {
		kept, isHeld := r.held[r.next]
		if !isHeld {
			return nil
		}
		delete(r.held, r.next)
		if err := r.deliverHeld(kept); err != nil {
			return err
		}
	}
	r.held = nil
	return nil
}

func (r *receiver) deliverHeld(kept *queue.Buffer) (err error) {
	if kept == nil {
		return nil
	}
	defer kept.Release()
	var c chunk
	for chunks := kept.B; len(chunks) > 0 && err == nil; {
		chunks, _ = c.parse(chunks) // as it did on arrival
		err = r.ordered(&c, true)
	}
	return err
}

// appendArrivals appends the bits of a RECEIPT.
func (r *receiver) appendArrivals(dst []byte) []byte {
	start := len(dst)
	dst = appendZeros(dst, (r.end.since(r.next)+6)/8)
	for number := range r.held {
		bit := number.since(r.next) - 1
		dst[start+bit/8] |= 1 << (bit % 8)
	}
	return dst
}

var zeros [MaxBytes]byte

func appendZeros(dst []byte, n int) []byte { return append(dst, zeros[:n]...) }
