package client

import (
	"fmt"

	"github.com/gannetmq/gannet/codec"
)

// LostError says that non-persistent messages which were published over UDP did
// not reach the broker. It matches ErrLost. That of a Flush counts all since the last.
type LostError struct{ Count uint64 }

func (e LostError) Error() string {
	return fmt.Sprintf("%v: %d of the messages did not reach the broker", ErrLost, e.Count)
}

// Unwrap returns ErrLost.
func (LostError) Unwrap() error { return ErrLost }

// lostInTransit takes in a MISSED frame, for what was published, or a LOST frame, for what was delivered.
func (c *Conn) lostInTransit(frame codec.Frame) error {
	if frame.Type() == codec.TypeMissed {
		missed, err := codec.ParseMissed(frame)
		if err == nil {
			c.fail(LostError{uint64(missed.Count)})
		}
		return err
	}
	lost, err := codec.ParseLost(frame)
	if s := c.subscriptions[lost.Subscription]; s != nil && err == nil {
		c.lose(Loss{s, uint64(lost.Count), InTransit})
		s.judgeStreamed(codec.Working, min(int(lost.Count), codec.MaxPrefetch))
	}
	return err
}

func (d *dispatcher) patch(frame codec.Frame) error {
	patch, err := codec.ParsePatch(frame)
	d.patchedBytes += uint64(patch.Bytes) - uint64(len(frame)) // which consume adds
	if len(patch.Frame) == 0 {
		return err
	}
	return d.handleFrame(patch.Frame)
}
