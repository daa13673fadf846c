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
	// subjects, unless 0, says that only the messages on one subject need be in order, as is so with the
	// partitions of a cluster. A publisher visits that many in turn. From the first of its messages that
	// is out of step, apart has the next on each subject in place of expected.
	subjects int
	apart    map[int][]serial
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
	if c.subjects > 0 {
		return c.inStepOnItsSubject(s)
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

// inStepOnItsSubject allows no gap, since it is for persistent messages.
func (c *checker) inStepOnItsSubject(s serial) error {
	publisher, subjects := s.publisher(), uint64(c.subjects)
	next := c.apart[publisher]
	if next == nil {
		next = make([]serial, subjects)
		for due := range serial(subjects) {
			due += c.expected[publisher]
			next[due.sequence()%subjects] = due
		}
		if c.apart == nil {
			c.apart = map[int][]serial{}
		}
		c.apart[publisher], c.expected[publisher] = next, firstSerial(publisher+1) // which is none of its own
	}
	switch due := &next[s.sequence()%subjects]; {
	case s < *due:
		return fmt.Errorf("%w: number %d of publisher %d", ErrRepeated, s.sequence(), publisher)
	case s > *due:
		return fmt.Errorf("%w: number %d of publisher %d came before number %d, on the same subject", ErrReordered, s.sequence(), publisher, due.sequence())
	default:
		*due += serial(subjects)
		c.arrived++
		return nil
	}
}
