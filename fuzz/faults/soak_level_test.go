//go:build system

package faults

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const samplesPerWindow = 15

// tolerances say by how much the least value of the last window may pass that of the one before.
// A leak lifts the least, while the median jumps with what happens to be under way.
var tolerances = []struct {
	gauge string
	most  int
}{
	{"heap KiB", 4 * kib},
	{"resident KiB", 16 * kib},
	{"disk KiB", soakStoreBytes / 4 / kib},
	{"descriptors", 16},
	{"goroutines", 16},
	{"connections", 16},
	{"subscriptions", 16},
}

// fillRouteCaches takes each loop's cache to its full size. It keeps that, but the errands' new
// subjects would take hours to get it there, and it would look like a leak meanwhile.
func (s *soak) fillRouteCaches() {
	const loops, addresses = 2, 1 << 18
	for _, site := range s.sites {
		ctx, url := rig.Context(s.t), urlOf("gannet", worker, site.address)
		for loop := range loops {
			c := connect(s.t, url)
			for int(c.ID())%loops != loop { // its ID decides a connection's loop
				rig.Check(s.t, c.Close())
				c = connect(s.t, url)
			}
			for n := range addresses {
				rig.Check(s.t, c.Publish(ctx, fmt.Sprintf("a-subject-as-long-as-any.%d.%d", loop, n), nil))
			}
			rig.Check(s.t, c.Close())
		}
	}
}

// fillStore saves a short soak from taking the way to the limit for growth.
func (s *soak) fillStore() {
	const size = 64 * kib
	c := connect(s.t, urlOf("gannet", worker, s.sites[0].address))
	for n := range soakStoreBytes / size {
		rig.Check(s.t, c.Publish(rig.Context(s.t), fmt.Sprint("filler.", n), rig.Numbered(n, size), client.Persistent()))
	}
	rig.Check(s.t, c.Close())
}

// sampleFor returns three windows of samples for each site.
func (s *soak) sampleFor(length time.Duration) [][]sample {
	const count = 3 * samplesPerWindow
	samples, entrances, began := make([][]sample, len(s.sites)), s.entrances(), time.Now()
	for n := range time.Duration(count) {
		s.pass(time.Until(began.Add(length * (n + 1) / count)))
		s.calm.Store(time.Since(began) > 5*time.Second)
		for i, site := range s.sites {
			samples[i] = append(samples[i], s.sample(site, entrances[i]))
		}
	}
	return samples
}

func (s *soak) checkLevel(samplesOfSites [][]sample) {
	for i, samples := range samplesOfSites {
		var text strings.Builder
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
		row := func(label any, cell func(gauge string, most int) any) {
			line := fmt.Sprint(label, "\t")
			for _, t := range tolerances {
				line += fmt.Sprint(cell(t.gauge, t.most), "\t")
			}
			_, _ = fmt.Fprintln(table, line)
		}
		level := func(window int, gauge string) int {
			var values []int
			for _, sample := range samples[window*samplesPerWindow:][:samplesPerWindow] {
				values = append(values, sample[gauge])
			}
			return slices.Min(values)
		}
		row("sample", func(gauge string, _ int) any { return gauge })
		for n, sample := range samples {
			row(n+1, func(gauge string, _ int) any { return sample[gauge] })
		}
		for window := range 3 {
			row(fmt.Sprint("least of window ", window+1), func(gauge string, _ int) any { return level(window, gauge) })
		}
		row("may rise by", func(_ string, most int) any { return most })
		rig.Check(s.t, table.Flush())
		s.t.Logf("%s, without kills:\n%s", s.name(i), &text)
		for _, t := range tolerances {
			if before, after := level(1, t.gauge), level(2, t.gauge); after > before+t.most {
				s.t.Errorf("%s does not level off: %s rose from %d to %d, by more than %d", s.name(i), t.gauge, before, after, t.most)
			}
		}
	}
}
