package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart is a grid of panels, one per scenario. Each has its own scale, since
// their rates lie orders of magnitude apart. Lengths are in pixels.
const (
	chartColumns = 3
	chartMargin  = 16
	panelWidth   = 320
	panelHeading = 42
	panelGap     = 20
	barPitch     = 20
	barHeight    = 14
	nameWidth    = 110
	longestBar   = 130
	// ink is a grey that reads on white and on black; the chart has no background.
	ink = "#767e88"
)

// chart draws the first row of each charted scenario as an SVG image.
func (r report) chart() string {
	mostBars := 0
	for _, o := range r.outcomes {
		mostBars = max(mostBars, len(r.entrants(o)))
	}
	panelHeight := panelHeading + mostBars*barPitch + panelGap
	var panels strings.Builder
	count := 0
	for _, o := range r.outcomes {
		if o.scenario.charted {
			x, y := chartMargin+count%chartColumns*panelWidth, chartMargin+count/chartColumns*panelHeight
			fmt.Fprintf(&panels, "<g transform=\"translate(%d %d)\">\n%s</g>\n", x, y, r.panel(o))
			count++
		}
	}
	width := 2*chartMargin + chartColumns*panelWidth
	height := chartMargin + (count+chartColumns-1)/chartColumns*panelHeight
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="12" fill="%[3]s">
<title>Throughput of each broker in each scenario; longer is better</title>
%[4]s</svg>
`, width, height, ink, panels.String())
}

func (r report) panel(o outcome) string {
	m := o.scenario.rows[0].metric
	best := 0.0
	for _, scored := range o.scores {
		best = max(best, scored[m])
	}
	var panel strings.Builder
	fmt.Fprintf(&panel, `<text y="14" font-size="14" font-weight="bold">%s</text><text y="31">%s</text>`+"\n",
		html.EscapeString(o.scenario.title), html.EscapeString(string(m)))
	for i, name := range r.entrants(o) {
		top, length := panelHeading+i*barPitch, 0.0
		if value := o.scores[name][m]; value > 0 {
			length = max(longestBar*value/best, 1)
		}
		baseline := top + barHeight - 3
		fmt.Fprintf(&panel, `<text y="%d">%s</text>`, baseline, brokers[name].title)
		fmt.Fprintf(&panel, `<rect x="%d" y="%d" width="%.1f" height="%d" rx="2" fill="%s"/>`,
			nameWidth, top, length, barHeight, brokers[name].colour)
		fmt.Fprintf(&panel, `<text x="%.1f" y="%d">%s</text>`+"\n", nameWidth+length+6, baseline, o.cell(name, m))
	}
	return panel.String()
}
