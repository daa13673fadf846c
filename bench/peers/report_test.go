package main

import (
	"encoding/xml"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/bench"
)

func sampleReport() report {
	return report{
		brokers: []brokerName{gannetName, natsName, redisName, mosquittoName},
		outcomes: []outcome{{
			scenario: small("sample", "Fast & small", bench.DefaultScenario()),
			scores: map[brokerName]figures{
				gannetName: {deliveries: 12, deliveriesPerCPU: 14.99},
				natsName:   {deliveries: 4, deliveriesPerCPU: 5},
			},
			failures: map[brokerName]error{redisName: errors.New("cut\noff")},
		}},
	}
}

func TestVerdictsFollowFromTheFigures(t *testing.T) {
	page := sampleReport().markdown()
	for _, want := range []string{
		"≥ 3× NATS: 3×, met; ≥ 2× Redis: not measured",
		"≥ 3× NATS: 3.00×, **missed**",
		"failed |",
		`- Redis failed "Fast & small": cut off`,
	} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in\n%s", want, page)
		}
	}
}

func TestUpperBounds(t *testing.T) {
	scores := map[brokerName]figures{gannetName: {latencyP99: 30}, natsName: {latencyP99: 100}}
	for target, want := range map[target]string{
		atMost(0.5).times(natsName): "≤ 0.5× NATS: 0.300×, met",
		atMost(0.2).times(natsName): "≤ 0.2× NATS: 0.300×, **missed**",
		atMost(0):                   "≤ 0: **missed**",
	} {
		if got := target.verdict(latencyP99, scores); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOneBadRoundShows(t *testing.T) {
	got := medians([]figures{{deliveries: 9, urgentLost: 0}, {deliveries: 1, urgentLost: 7}, {deliveries: 2, urgentLost: 0}})
	if got[deliveries] != 2 || got[urgentLost] != 7 {
		t.Errorf("got %v, want the median rate and the worst loss", got)
	}
}

func TestAFigureOfTheFirstRoundAloneIsKept(t *testing.T) {
	if got := medians([]figures{{deliveries: 9, allocations: 3}, {deliveries: 1}, {deliveries: 2}}); got[allocations] != 3 {
		t.Errorf("got %v", got)
	}
}

func TestOnlyTheResultsAreRewritten(t *testing.T) {
	dir, r := t.TempDir(), sampleReport()
	write := func(text string) {
		if err := os.WriteFile(filepath.Join(dir, pageName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	read := func(name string) []byte {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return text
	}

	write("no markers\n")
	if err := writeDocs(dir, map[part]report{mainPart: r}); err == nil {
		t.Error("a page without markers was accepted")
	}
	write("above\n<!-- results -->\nstale\n<!-- /results -->\nbelow\n")
	fresh := "\n\n" + r.markdown() + "\n"
	for _, step := range []struct {
		part part
		want string
	}{
		{networkPart, "\nstale\n<!-- network -->" + fresh + "<!-- federation --><!-- mqtt -->"},
		{federationPart, "\nstale\n<!-- network -->" + fresh + "<!-- federation -->" + fresh + "<!-- mqtt -->"},
		{mqttPart, "\nstale\n<!-- network -->" + fresh + "<!-- federation -->" + fresh + "<!-- mqtt -->" + fresh},
		{mainPart, fresh + "<!-- network -->" + fresh + "<!-- federation -->" + fresh + "<!-- mqtt -->" + fresh},
	} {
		if err := writeDocs(dir, map[part]report{step.part: r}); err != nil {
			t.Fatal(err)
		}
		if got, want := string(read(pageName)), "above\n<!-- results -->"+step.want+"<!-- http --><!-- cluster --><!-- /results -->\nbelow\n"; got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	if err := xml.Unmarshal(read(chartName), new(struct{})); err != nil {
		t.Errorf("the chart is not well formed: %v", err)
	}
}

func TestTheDocsTakeOnlyWholeParts(t *testing.T) {
	for only, whole := range map[string]bool{"": true, "^net-": true, "^fed-": true, "^mqtt-": true, "^mqtt-jam": false, "^(net|fed)-": true, "^fed-request": false, "^net-tls": false, "^net-|^jam": false} {
		o := options{Rounds: 1, Shrink: 1, Docs: "docs", Only: regexp.MustCompile(only)}
		if err := o.Validate(); (err == nil) != whole {
			t.Errorf("--only %q: %v", only, err)
		}
	}
}
