//go:build system

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
)

var (
	kills   = flag.Int("kills", 4, "how often the crash run kills the broker under load")
	cuts    = flag.Int("cuts", 2, "how often the crash run cuts the power under load")
	seed    = flag.Uint64("seed", 0, "the seed of the plans of the crash run, the chaos runs and the soak; 0 picks one")
	noFsync = flag.Bool("no-fsync", false, "take the brokers' fsyncs out of the runs that cut power, which must then fail")
)

// round is a crash under load, and the crashes of the recoveries that follow it.
type round struct {
	crash
	inRecovery []crash
}

type crash struct {
	cutsPower bool
	// The crash comes at the nth system call of a phase. It takes the place of
	// that call, or if delay is not 0, comes so long after it.
	phase phase
	nth   int
	delay time.Duration
}

type phase string

const (
	committing phase = "commit"
	cleaning   phase = "cleanup"
	recovering phase = "recovery"
)

var callsOf = map[phase]func(call) bool{committing: call.isCommit, cleaning: call.isCleanup, recovering: anyCall}

func (c crash) String() string {
	what := "kill"
	if c.cutsPower {
		what = "power cut"
	}
	if c.delay > 0 {
		return fmt.Sprintf("%s %v after %s call %d", what, c.delay, c.phase, c.nth)
	}
	return fmt.Sprintf("%s at %s call %d", what, c.phase, c.nth)
}

// plan is all that a seed decides. How the threads interleave is left to chance.
func plan(seed uint64, kills, cuts int) []round {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(cutsPower bool, p phase, calls int) crash {
		c := crash{cutsPower: cutsPower, phase: p, nth: 1 + random.IntN(calls)}
		if random.IntN(2) == 0 {
			c.delay = time.Duration(1+random.IntN(3000)) * time.Microsecond
		}
		return c
	}
	rounds := make([]round, kills+cuts)
	for i, place := range random.Perm(len(rounds)) {
		r := &rounds[place]
		if r.crash = pick(i >= kills, committing, 200); random.IntN(2) == 0 {
			r.crash = pick(i >= kills, cleaning, 20)
		}
		for random.IntN(3) == 0 {
			r.inRecovery = append(r.inRecovery, pick(cuts > 0 && random.IntN(2) == 0, recovering, 6))
		}
	}
	return rounds
}

func TestCrashRun(t *testing.T) {
	t.Logf("replay with: make crash KILLS=%d CUTS=%d SEED=%d", *kills, *cuts, *seed)
	survive(t, plan(*seed, *kills, *cuts), *noFsync, startNativeLoad)
}

func TestConfirmedMessagesSurviveKillsInEveryPhase(t *testing.T) {
	survive(t, everyPhase(false), false, startNativeLoad)
}

func TestConfirmedMessagesSurvivePowerCutsInEveryPhase(t *testing.T) {
	survive(t, everyPhase(true), false, startNativeLoad)
}

func everyPhase(cutsPower bool) (rounds []round) {
	for n := 1; n <= 4; n++ {
		rounds = append(rounds,
			round{crash{cutsPower, committing, 25 * n, 0}, []crash{{cutsPower, recovering, n, 0}}},
			round{crash: crash{cutsPower, cleaning, 3 * n, 0}})
	}
	return rounds
}

// workload is clients that carry on through a site's crashes. The methods are described at load.
type workload interface {
	begin()
	halt() (unanswered int)
	settle()
	audit()
	end() (confirmed, refused int)
}

func startNativeLoad(s *site) workload { return newLoad(s.t, s.start()) }

// survive puts a broker under load through the rounds, and audits it after each.
func survive(t *testing.T, rounds []round, skipFsyncs bool, startLoad func(*site) workload) {
	began := time.Now()
	c := newCrasher(t, rounds)
	c.gate = &gate{skipsFsyncs: skipFsyncs}
	l := startLoad(c.site)
	var resent int
	for i, r := range rounds {
		t.Logf("round %d of %d: %v, then %v", i+1, len(rounds), r.crash, r.inRecovery)
		l.begin()
		reached := c.arm(r.crash)
		rig.Until(t, "the moment of the crash has come", func() bool { return reached() || c.hasExited() })
		c.strike(r.crash)
		resent += l.halt()
		for _, again := range r.inRecovery {
			reached := c.arm(again)
			c.launch()
			rig.Until(t, "the moment of the crash has come", func() bool { return reached() || c.hasExited() || c.isReady() })
			c.strike(again)
		}
		c.start()
		l.settle()
		l.audit()
	}
	confirmed, refused := l.end()
	t.Logf("kills by phase: %v; power cuts by phase: %v; in %v", c.kills, c.cuts, time.Since(began).Round(time.Second))
	t.Logf("%d messages confirmed and %d refused; %d were on their way at a crash; each audit passed",
		confirmed, refused, resent)
}

// crasher is a site that counts its crashes.
type crasher struct {
	*site
	disk        *disk // nil if the power is never cut
	kills, cuts map[phase]int
}

func newCrasher(t *testing.T, rounds []round) *crasher {
	t.Helper()
	c := &crasher{kills: map[phase]int{}, cuts: map[phase]int{}}
	dir := t.TempDir()
	if slices.ContainsFunc(rounds, func(r round) bool { return r.cutsPower }) {
		c.disk = newDisk(t, 512*mib)
		dir = c.disk.data()
	}
	c.site = newSite(t, dir, loadFlags...)
	return c
}

func (c *crasher) arm(cr crash) (reached func() bool) {
	if cr.delay > 0 {
		return c.gate.at(cr.nth, callsOf[cr.phase], pass)
	}
	return c.gate.at(cr.nth, callsOf[cr.phase], hold)
}

func (c *crasher) strike(cr crash) {
	c.t.Helper()
	time.Sleep(cr.delay)
	if c.hasExited() {
		c.t.Fatalf("the broker ended by itself: %s", c.log())
	}
	count := c.kills
	if cr.cutsPower {
		count = c.cuts
		c.cutPower(c.disk)
	} else {
		c.kill()
	}
	c.gate.set(nil)
	if cr.phase == recovering && c.isReady() {
		cr.phase = "just after recovery"
	}
	count[cr.phase]++
}
