package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A subjectSet is the subjects of one run. They start with a random level, so
// that runs which share a broker do not get each other's messages. A lone subject
// is only that level; several have three more levels below it.
type subjectSet struct {
	prefix string
	names  []string // shuffled, so that no broker gains from neighbours being alike
}

func newSubjectSet(count int) subjectSet {
	const lowest, beyond = 36 * 36 * 36 * 36, 36 * 36 * 36 * 36 * 36 // five digits in base 36
	prefix := strconv.FormatInt(lowest+rand.Int64N(beyond-lowest), 36)
	if count == 1 {
		return subjectSet{prefix, []string{prefix}}
	}
	side := int(math.Ceil(math.Cbrt(float64(count))))
	names := make([]string, count)
	for i, n := range rand.Perm(count) {
		names[i] = fmt.Sprintf("%s.%d.%d.%d", prefix, n/side/side, n/side%side, n%side)
	}
	return subjectSet{prefix, names}
}

// everything returns a pattern that matches all the subjects. Its shape depends
// on the subscriber, so that the broker has both kinds of wildcard to match.
func (s subjectSet) everything(subscriber int) string {
	if len(s.names) == 1 {
		return s.prefix
	}
	shapes := [...]string{".*.*.*", ".>", ".*.>"}
	return s.prefix + shapes[subscriber%len(shapes)]
}

// some returns a random pattern that matches at least one subject. Half are
// literal, and the others have a wildcard for the first or the last level.
func (s subjectSet) some() string {
	levels := strings.Split(s.names[rand.IntN(len(s.names))], ".")
	if len(levels) > 1 {
		switch rand.IntN(4) {
		case 0:
			levels[1] = "*"
		case 1:
			levels[3] = ">"
		}
	}
	return strings.Join(levels, ".")
}
