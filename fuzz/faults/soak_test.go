//go:build system

package faults

import (
	"context"
	"flag"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
)

var soakLength = flag.Duration("soak", 0, "how long the soak lasts; 0 leaves it out")

// soak is brokers under a load of all features. Its ledgers carry on through kills, and its errands run between them.
//
//	| kills: a quarter | calm: sampled, in three windows        | idle
//	                   | warms up   | compared   | compared     |
type soak struct {
	*estate
	t *testing.T
	// calm is set once no kill can explain a message that comes twice.
	calm atomic.Bool
	// spells counts the stretches without a kill, and errands those that were run to their end.
	spells  int
	errands []atomic.Int64

	fetching sync.Mutex
}

func TestSoak(t *testing.T) {
	if *soakLength == 0 {
		t.Skip("make soak runs it")
	}
	t.Logf("replay with: make soak SOAK=%v SEED=%d", *soakLength, *seed)
	t.Setenv("GOGC", strconv.Itoa(gcPercent))
	for name, clustered := range map[string]bool{"broker": false, "cluster": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &soak{estate: newEstate(t, clustered), t: t, errands: make([]atomic.Int64, len(errands))}
			s.run()
		})
	}
}

func (s *soak) run() {
	idle := s.idleLevel()
	books := openBooks(s)
	s.killFor(*soakLength / 4)

	s.fillRouteCaches()
	s.fillStore()
	end := s.beginSpell()
	samples := s.sampleFor(*soakLength * 3 / 4)
	end(nil)

	books.close()
	s.checkErrandsRan()
	s.checkLevel(samples)
	s.awaitIdle(idle)
	s.stopAndCheck()
}

// killFor takes about some time. The number of kills follows from that alone, so that a seed replays them.
func (s *soak) killFor(length time.Duration) {
	const meanSpell, recovery = 6 * time.Second, 2 * time.Second
	random := rand.New(rand.NewPCG(*seed, 0))
	for kill := range max(2, int(length/(meanSpell+recovery))) {
		victim, name := s.victim(kill, random)
		spell, outage := meanSpell/2+time.Duration(random.Int64N(int64(meanSpell))), time.Duration(random.Int64N(int64(recovery/2)))
		s.t.Logf("kill %d: %s after %v, for %v", kill+1, name, spell.Round(time.Millisecond), outage.Round(time.Millisecond))
		end := s.beginSpell()
		s.pass(spell)
		end(victim.kill)
		time.Sleep(outage)
		victim.start()
		s.settle()
	}
}

// pass lets time go by, and ends a soak that has failed.
func (s *soak) pass(d time.Duration) {
	repeatFor(d, func() {
		if time.Sleep(10 * time.Millisecond); s.t.Failed() {
			s.t.FailNow()
		}
	})
}

// spell is a stretch without a kill, in which each errand must succeed.
type spell struct {
	// ctx ends once the kill has come, and doomed is set just before.
	ctx          context.Context
	doomed, over atomic.Bool
	entrances    []entrance
}

// beginSpell repeats each errand until end, which lets those under way finish unless it is given a kill.
func (s *soak) beginSpell() (end func(kill func())) {
	ctx, cancel := context.WithCancel(s.t.Context())
	sp := &spell{ctx: ctx, entrances: s.entrances()}
	s.spells++
	var runners sync.WaitGroup
	for i, e := range errands {
		r := &runner{soak: s, spell: sp, random: rand.New(rand.NewPCG(*seed, uint64(s.spells<<8|i)))}
		runners.Go(func() { r.repeat(e, &s.errands[i]) })
	}
	s.t.Cleanup(runners.Wait)
	return func(kill func()) {
		defer cancel()
		if sp.over.Store(true); kill != nil {
			sp.doomed.Store(true)
			kill()
			cancel()
		}
		runners.Wait()
	}
}

func (s *soak) checkErrandsRan() {
	for i, e := range errands {
		count := s.errands[i].Load()
		if s.t.Logf("%7d times %s", count, e.name); count == 0 {
			s.t.Errorf("the errand %q never came to its end", e.name)
		}
	}
}

// await is rig.Until for conditions that are dear to ask.
func (s *soak) await(obstacle func() string) {
	s.t.Helper()
	deadline := time.Now().Add(rig.Patience)
	for what := obstacle(); what != ""; what = obstacle() {
		if time.Sleep(250 * time.Millisecond); time.Now().After(deadline) {
			s.t.Fatal(what)
		}
	}
}
