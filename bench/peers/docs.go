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
	networkFrom = "<!-- network -->"
)

// A part is tables that come from one run, and end with its setting. Each can be
// measured again without the other.
type part int

const (
	mainPart part = iota
	networkPart
	parts
)

func (s scenario) part() part {
	if s.section == networkSection {
		return networkPart
	}
	return mainPart
}

// checkWholeParts refuses a choice that would leave gaps in the docs.
func checkWholeParts(chosen []scenario) error {
	for _, s := range scenarios() {
		if slices.ContainsFunc(chosen, func(c scenario) bool { return c.part() == s.part() }) &&
			!slices.ContainsFunc(chosen, func(c scenario) bool { return c.name == s.name }) {
			return fmt.Errorf("the docs would lose %s: with --docs, leave out --only, or give --only ^net-", s.name)
		}
	}
	return nil
}

// reports returns one for each part that has outcomes.
func (l *lab) reports(outcomes []outcome) map[part]report {
	reports := map[part]report{}
	for p, title := range [parts]string{"Setting", "Setting for logins, TLS and UDP"} {
		r := report{brokers: l.brokers, settingTitle: title}
		r.outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return o.scenario.part() != part(p) })
		if r.setting = l.setting(r.entrants(r.outcomes...)); part(p) == networkPart && l.credentials != nil {
			r.setting += l.credentials.describe()
		}
		if len(r.outcomes) > 0 {
			reports[part(p)] = r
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
	first, network, _ := strings.Cut(results, networkFrom)
	return page{before, after, [parts]string{first, network}}, nil
}

// writeDocs leaves a part that has no report as it is.
func writeDocs(dir string, reports map[part]report) error {
	p, err := readPage(dir)
	if err != nil {
		return err
	}
	for part, r := range reports {
		p.results[part] = "\n\n" + r.markdown() + "\n"
	}
	text := p.before + resultsFrom + p.results[mainPart] + networkFrom + p.results[networkPart] + resultsTo + p.after
	if err := os.WriteFile(filepath.Join(dir, pageName), []byte(text), 0o644); err != nil {
		return err
	}
	if r, measured := reports[mainPart]; measured {
		return os.WriteFile(filepath.Join(dir, chartName), []byte(r.chart()), 0o644)
	}
	return nil
}
