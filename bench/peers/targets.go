package main

import "fmt"

const (
	missed = "**missed**"
	// shareOfDisk is the target when the disk puts a multiple of a peer out of reach.
	shareOfDisk = 0.7
)

// A target is a bound on one of Gannet's figures: a plain one, or, if it names a
// peer, a multiple of the peer's figure.
type target struct {
	upper bool
	bound float64
	peer  brokerName
}

func atLeast(bound float64) target { return target{bound: bound} }
func atMost(bound float64) target  { return target{bound: bound, upper: true} }

func (t target) times(peer brokerName) target {
	t.peer = peer
	return t
}

func (t target) String() string {
	sign := "≥"
	if t.upper {
		sign = "≤"
	}
	if t.peer == "" {
		return fmt.Sprintf("%s %g", sign, t.bound)
	}
	return fmt.Sprintf("%s %g× %s", sign, t.bound, brokers[t.peer].title)
}

// verdict says how Gannet's figure compares with the target.
func (t target) verdict(m metric, scores map[brokerName]figures) string {
	value, measured := scores[gannetName][m]
	if !measured {
		return t.String() + ": not measured"
	}
	if t.peer == "" {
		return t.String() + ": " + t.judge(value)
	}
	peers := scores[t.peer][m]
	if peers == 0 {
		return t.String() + ": not measured"
	}
	verdict := t.judge(value / peers)
	if bound, known := scores[gannetName][diskBound]; known && verdict == missed && m == confirmedRate && t.bound*peers > bound {
		instead := atLeast(shareOfDisk)
		verdict = fmt.Sprintf("beyond the disk, so %s of its bound: %s", instead, instead.judge(scores[gannetName][shareOfBound]))
	}
	return fmt.Sprintf("%s: %s×, %s", t, number(value/peers), verdict)
}

func (t target) judge(value float64) string {
	if (t.upper && value <= t.bound) || (!t.upper && value >= t.bound) {
		return "met"
	}
	return missed
}
