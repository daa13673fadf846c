package client

import (
	"cmp"
	"context"
	"errors"
)

// failures tracks the messages that did not reach the broker, for Flush.
type failures struct {
	// count is how many there were, and reported how many when a Flush last returned.
	count, reported uint64
	// first is the first after those reported, or else the one that was reported last.
	first error
}

func (f *failures) add(err error) {
	earlier, wasLost := errors.AsType[LostError](f.first)
	if more, isLost := errors.AsType[LostError](err); f.count == f.reported {
		f.first = err
	} else if wasLost && isLost {
		f.first = LostError{earlier.Count + more.Count}
	}
	f.count++
}

// report returns the failure for a Flush that began when reported was since.
// Flushes that overlap all get it, since the message may be any one's.
func (f *failures) report(since uint64) error {
	if f.reported = f.count; f.count == since {
		return nil
	}
	return f.first
}

// fail records the failure of a message that nobody waits for.
func (c *Conn) fail(err error) {
	c.failures.add(err)
	c.report(err)
}

// allArrived reports whether the broker is known to have all that was published.
func (c *Conn) allArrived() bool {
	return c.backlog.empty() && c.unconfirmed.span().Empty() && (c.link == nil || !c.link.unheard())
}

// Flush waits until all that was published so far has reached the broker, and is
// stored if it is persistent, or has failed. It returns the first failure since
// the last Flush. It also brings the broker the acknowledgements so far, and each
// subscription's count of lost messages up to date.
func (c *Conn) Flush(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	since := c.failures.reported
	err := c.flush(ctx)
	if err != nil && c.gone == nil {
		return err // ctx's; the failures are left for the next Flush
	}
	return cmp.Or(c.failures.report(since), err)
}

func (c *Conn) flush(ctx context.Context) error {
	for mark, sequence := c.backlog.mark(), c.unconfirmed.next; c.gone == nil; {
		var err error
		switch {
		case !c.backlog.Passed(mark) || c.unconfirmed.floor < sequence || c.link == nil && c.acks.awaitLink():
			err = c.wait(ctx)
		case c.link == nil:
			return nil
		default:
			r := c.ping()
			c.mu.Unlock()
			err = r.Wait(ctx)
			c.mu.Lock()
			if err == nil {
				return nil
			}
		}
		if err != nil && !errors.Is(err, ErrDisconnected) {
			return err
		}
	}
	return c.gone
}
