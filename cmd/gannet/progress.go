package main

import (
	"fmt"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/gannetmq/gannet/bench"
)

// newProgress shows a run's progress as a bar on a terminal, and elsewhere as a
// line for each phase. A run does not fail for want of either.
func newProgress(to *os.File, scenario bench.Scenario) (show func(bench.Progress), erase func()) {
	if !term.IsTerminal(int(to.Fd())) {
		var phase bench.Phase
		return func(p bench.Progress) {
			if p.Phase != phase {
				phase = p.Phase
				_, _ = fmt.Fprintln(to, phase)
			}
		}, func() {}
	}
	total := scenario.Warmup + scenario.Duration
	bar := progressbar.NewOptions64(int64(total), progressbar.OptionSetWriter(to), progressbar.OptionSetPredictTime(false))
	return func(p bench.Progress) {
		bar.Describe(fmt.Sprintf("%-10s %13s delivered", p.Phase, humanize.Comma(int64(p.Delivered))))
		_ = bar.Set64(int64(min(p.Elapsed, total-1))) // a full bar is not drawn again, and draining is still to come
	}, func() { _ = bar.Clear() }
}
