package main

import (
	"fmt"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/engine"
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
		count, what := p.Delivered, "delivered"
		if count == 0 && p.Confirmed > 0 { // a backlog is being made
			count, what = p.Confirmed, "confirmed"
		}
		bar.Describe(fmt.Sprintf("%-10s %13s %s", p.Phase, humanize.Comma(int64(count)), what))
		_ = bar.Set64(int64(min(p.Elapsed, total-1))) // a full bar is not drawn again, and draining is still to come
	}, func() { _ = bar.Clear() }
}

// newByteProgress shows a bar on a terminal, and nothing elsewhere.
func newByteProgress(to *os.File, doing string) (show engine.Progress, erase func()) {
	if !term.IsTerminal(int(to.Fd())) {
		return func(int64, int64) {}, func() {}
	}
	bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(to), progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionThrottle(100*time.Millisecond))
	return func(doneBytes, totalBytes int64) {
		if limit := totalBytes + 1; bar.GetMax64() != limit { // a full bar is not drawn again
			bar.ChangeMax64(limit)
		}
		_ = bar.Set64(doneBytes)
	}, func() { _ = bar.Clear() }
}
