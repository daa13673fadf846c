package bench

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
)

// A subjectSet is the subjects of one run. By default they start with a random level, so
// that runs which share a broker do not get each other's messages. A lone subject
// is only that level; several have three more levels below it.
type subjectSet struct {
	prefix, pattern string
	names           []string // shuffled, so that no broker gains from neighbours being alike
}

func newSubjectSet(s Scenario) subjectSet {
	const lowest, beyond = 36 * 36 * 36 * 36, 36 * 36 * 36 * 36 * 36 // five digits in base 36
	count, prefix := s.Subjects, cmp.Or(s.Prefix, strconv.FormatInt(lowest+rand.Int64N(beyond-lowest), 36))
	if count == 1 {
		return subjectSet{prefix, s.Pattern, []string{prefix}}
	}
	side := int(math.Ceil(math.Cbrt(float64(count))))
	names := make([]string, count)
	for i, n := range rand.Perm(count) {
		names[i] = fmt.Sprintf("%s.%d.%d.%d", prefix, n/side/side, n/side%side, n%side)
	}
	return subjectSet{prefix, s.Pattern, names}
}

// SubjectNames returns the subjects of a scenario that has a Prefix, in any order.
func (s Scenario) SubjectNames() []string { return newSubjectSet(s).names }

// everything returns a pattern that matches all the subjects. Its shape depends
// on the subscriber, so that the broker has both kinds of wildcard to match.
func (s subjectSet) everything(subscriber int) string {
	if len(s.names) == 1 {
		return cmp.Or(s.pattern, s.prefix)
	}
	shapes := [...]string{".*.*.*", ".>", ".*.>"}
	return cmp.Or(s.pattern, s.prefix+shapes[subscriber%len(shapes)])
}

// some returns a random pattern that matches at least one subject. Half are
// literal, and the others have a wildcard for the first or the last level.
func (s subjectSet) some() string {
	levels := strings.Split(s.names[rand.IntN(len(s.names))], ".")
	if len(s.names) > 1 {
		switch rand.IntN(4) {
		case 0:
			levels[len(levels)-3] = "*"
		case 1:
			levels[len(levels)-1] = ">"
		}
	}
	return strings.Join(levels, ".")
}
