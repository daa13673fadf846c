package relay

// lookahead is how far into a line its parts can overtake.
const lookahead = 512

// line is a stay's proposals from the first on that is a later part of a message, and has no ID yet. A part
// overtakes those on other subjects. Otherwise each such message could wait for the commit of the one before.
type line struct {
	pendings
	// While it advances, these have the subjects of the parts that stay, the senders of the other proposals that do, and all their places.
	subjects map[string]bool
	senders  map[uint32]bool
	staying  []int
}

// advance moves on the proposals that need wait no longer, or all.
func (l *line) advance(to *pendings, all bool) {
	if l.len() == 0 {
		return
	}
	if l.subjects == nil {
		l.subjects, l.senders = map[string]bool{}, map[uint32]bool{}
	}
	place, goes := 0, false
	for ; place < l.len() && (len(l.staying) < lookahead || l.at(place).IsCopy); place++ {
		p := l.at(place)
		if !p.IsCopy { // which follows its source
			goes = l.lets(p) && (p.behind == nil || p.behind.lead(p)) || all
		}
		if goes {
			to.push(p)
		} else {
			l.keep(p, place)
		}
	}
	gone := place - len(l.staying)
	for i := len(l.staying) - 1; i >= 0 && gone > 0; i-- {
		*l.at(gone + i) = *l.at(l.staying[i])
	}
	for range gone {
		l.pop()
	}
	clear(l.subjects)
	clear(l.senders)
	l.staying = l.staying[:0]
}

// lets reports whether a proposal may pass all that stay.
func (l *line) lets(p *pending) bool {
	for _, subject := range p.subjects {
		if l.subjects[subject] {
			return false
		}
	}
	return len(l.staying) == 0 || p.subjects != nil && !l.senders[p.Sender]
}

func (l *line) keep(p *pending, place int) {
	for _, subject := range p.subjects {
		l.subjects[subject] = true
	}
	if l.staying = append(l.staying, place); p.subjects == nil && !p.IsCopy {
		l.senders[p.Sender] = true
	}
}
