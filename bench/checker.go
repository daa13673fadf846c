package bench

import (
	"errors"
	"fmt"
)

// The ways in which a broker can fail the check. [Run] wraps them with details.
var (
	ErrUnaccounted = errors.New("the messages that arrived or were reported lost do not add up")
	ErrRepeated    = errors.New("a message arrived twice")
	ErrReordered   = errors.New("a message arrived out of order")
	ErrDamaged     = errors.New("a message arrived that was not sent")
)

// A checker follows the messages that one subscriber gets from each publisher.
// A gap is no error here, since the report of the loss may be still to come.
type checker struct {
	size     int
	expected []serial // by publisher
	resumed  []serial // by publisher: the first message after its latest gap
	arrived  uint64
}

func newChecker(publishers, size int) checker {
	// The spare capacity keeps two subscribers' counters off one cache line.
	const cacheLineSerials = 8
	expected := make([]serial, publishers, publishers+cacheLineSerials)
	for publisher := range expected {
		expected[publisher] = firstSerial(publisher)
	}
	return checker{size: size, expected: expected, resumed: make([]serial, publishers)}
}

// inStep accepts a message if it is its publisher's next. It is small enough to
// be inlined; whatever it turns down goes to outOfStep.
func (c *checker) inStep(payload []byte) bool {
	if len(payload) != c.size {
		return false
	}
	s, _ := readHeader(payload)
	publisher := s.publisher()
	if publisher >= len(c.expected) || c.expected[publisher] != s {
		return false
	}
	c.expected[publisher]++
	c.arrived++
	return true
}

// outOfStep accepts a message that follows a gap, and explains any other.
func (c *checker) outOfStep(payload []byte) error {
	if len(payload) != c.size {
		return fmt.Errorf("%w: it has %d bytes, not %d", ErrDamaged, len(payload), c.size)
	}
	s, _ := readHeader(payload)
	publisher := s.publisher()
	if publisher >= len(c.expected) {
		return fmt.Errorf("%w: there is no publisher %d", ErrDamaged, publisher)
	}
	expected := c.expected[publisher]
	if s > expected {
		c.resumed[publisher] = s
		c.expected[publisher] = s + 1
		c.arrived++
		return nil
	}
	// Everything since the latest gap has arrived once already.
	fault := ErrRepeated
	if s < c.resumed[publisher] {
		fault = ErrReordered
	}
	return fmt.Errorf("%w: number %d of publisher %d came after number %d", fault, s.sequence(), publisher, expected.sequence()-1)
}
