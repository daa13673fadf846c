package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	pageName    = "performance.md"
	chartName   = "performance.svg"
	resultsFrom = "<!-- results -->"
	resultsTo   = "<!-- /results -->"
)

// A part is tables that come from one run, and end with its setting. Each can be
// measured again without the others.
type part int

const (
	mainPart part = iota
	networkPart
	federationPart
	mqttPart
	officePart
	clusterPart
	parts
)

// layout has, for each part, what the names of its scenarios start with, what comes
// before it on the page, and the heading of its setting.
var layout = [parts]struct{ prefix, marker, settingTitle string }{
	mainPart:       {"", resultsFrom, "Setting"},
	networkPart:    {"net-", "<!-- network -->", "Setting for logins, TLS and UDP"},
	federationPart: {"fed-", "<!-- federation -->", "Setting for requests, links and topics"},
	mqttPart:       {"mqtt-", "<!-- mqtt -->", "Setting for MQTT"},
	officePart:     {"http-", "<!-- http -->", "Setting for the console and the HTTP API"},
	clusterPart:    {"cluster-", "<!-- cluster -->", "Setting for the cluster"},
}

func (s scenario) part() part {
	p := parts - 1
	for !strings.HasPrefix(s.name, layout[p].prefix) {
		p--
	}
	return p
}

// checkWholeParts refuses a choice that would leave gaps in the docs.
func checkWholeParts(chosen []scenario) error {
	for _, s := range scenarios() {
		if slices.ContainsFunc(chosen, func(c scenario) bool { return c.part() == s.part() }) &&
			!slices.ContainsFunc(chosen, func(c scenario) bool { return c.name == s.name }) {
			return fmt.Errorf("the docs would lose %s: with --docs, give --only '^%s'", s.name, layout[s.part()].prefix)
		}
	}
	return nil
}

// reports returns one for each part that has outcomes.
func (l *lab) reports(outcomes []outcome) map[part]report {
	reports := map[part]report{}
	for p := range parts {
		r := report{brokers: l.brokers, settingTitle: layout[p].settingTitle}
		r.outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return o.scenario.part() != p })
		if r.setting = l.setting(p, r.entrants(r.outcomes...)); p == networkPart && l.credentials != nil {
			r.setting += l.credentials.describe()
		}
		if len(r.outcomes) > 0 {
			reports[p] = r
		}
	}
	return reports
}

// A page is the results, and the text around them, which is not this command's to change.
type page struct {
	before, after string
	results       [parts]string
}

func readPage(dir string) (page, error) {
	path := filepath.Join(dir, pageName)
	text, err := os.ReadFile(path)
	if err != nil {
		return page{}, err
	}
	before, rest, _ := strings.Cut(string(text), resultsFrom)
	results, after, found := strings.Cut(rest, resultsTo)
	if !found {
		return page{}, fmt.Errorf("%s has no place for the results: add %s and then %s", path, resultsFrom, resultsTo)
	}
	p := page{before: before, after: after}
	for part := parts - 1; part > mainPart; part-- {
		results, p.results[part], _ = strings.Cut(results, layout[part].marker)
	}
	p.results[mainPart] = results
	return p, nil
}

// writeDocs leaves a part that has no report as it is.
func writeDocs(dir string, reports map[part]report) error {
	p, err := readPage(dir)
	if err != nil {
		return err
	}
	text := p.before
	for part := range parts {
		if r, measured := reports[part]; measured {
			p.results[part] = "\n\n" + r.markdown() + "\n"
		}
		text += layout[part].marker + p.results[part]
	}
	text += resultsTo + p.after
	if err := os.WriteFile(filepath.Join(dir, pageName), []byte(text), 0o644); err != nil {
		return err
	}
	if r, measured := reports[mainPart]; measured {
		return os.WriteFile(filepath.Join(dir, chartName), []byte(r.chart()), 0o644)
	}
	return nil
}
