package main

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A report is the results of a comparison.
type report struct {
	brokers  []brokerName
	outcomes []outcome
	// settingTitle heads setting.
	settingTitle, setting string
}

// markdown is padded, so that it reads as well in a terminal as on a page.
func (r report) markdown() string {
	var page strings.Builder
	for rest := r.outcomes; len(rest) > 0; {
		section := rest[0].scenario.section
		end := slices.IndexFunc(rest, func(o outcome) bool { return o.scenario.section != section })
		if end < 0 {
			end = len(rest)
		}
		fmt.Fprintf(&page, "### %s\n\n%s\n%s", section, r.table(rest[:end]), r.failures(rest[:end]))
		rest = rest[end:]
	}
	return page.String() + "### " + r.settingTitle + "\n\n" + r.setting
}

// entrants are the brokers that ran in any of the scenarios.
func (r report) entrants(outcomes ...outcome) []brokerName {
	return slices.DeleteFunc(slices.Clone(r.brokers), func(name brokerName) bool {
		return !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.ran(name) })
	})
}

func (r report) table(outcomes []outcome) string {
	entrants := r.entrants(outcomes...)
	heading := []string{"Scenario", "Measure"}
	for _, name := range entrants {
		heading = append(heading, brokers[name].title)
	}
	lines := [][]string{append(heading, "Target")}
	for _, o := range outcomes {
		title := o.scenario.title
		for _, row := range o.scenario.rows {
			line := []string{title, string(row.metric)}
			for _, name := range entrants {
				line = append(line, o.cell(name, row.metric))
			}
			lines = append(lines, append(line, o.verdicts(row)))
			title = ""
		}
	}
	return layOut(lines)
}

func (r report) failures(outcomes []outcome) string {
	var list strings.Builder
	for _, o := range outcomes {
		for _, name := range r.brokers {
			if err := o.failures[name]; err != nil {
				cause := strings.Join(strings.Fields(err.Error()), " ")
				fmt.Fprintf(&list, "- %s failed \"%s\": %s\n", brokers[name].title, o.scenario.title, cause)
			}
		}
	}
	if list.Len() > 0 {
		list.WriteString("\n")
	}
	return list.String()
}

func (o outcome) ran(name brokerName) bool { return o.scores[name] != nil || o.failures[name] != nil }

func (o outcome) cell(name brokerName, m metric) string {
	if o.failures[name] != nil {
		return "failed"
	}
	value, measured := o.scores[name][m]
	if !measured {
		return ""
	}
	return number(value)
}

func (o outcome) verdicts(r row) string {
	verdicts := make([]string, len(r.targets))
	for i, t := range r.targets {
		if o.failures[gannetName] != nil {
			verdicts[i] = t.String() + ": " + missed
		} else {
			verdicts[i] = t.verdict(r.metric, o.scores)
		}
	}
	return strings.Join(verdicts, "; ")
}

// layOut makes a table of a heading and its lines. The columns between the first
// two and the last hold numbers, and are aligned to the right.
func layOut(lines [][]string) string {
	rule := make([]string, len(lines[0]))
	for column := range rule {
		width := 0
		for _, line := range lines {
			width = max(width, utf8.RuneCountInString(line[column]))
		}
		rule[column] = strings.Repeat("-", width)
		if column >= 2 && column < len(rule)-1 {
			rule[column] = rule[column][1:] + ":"
		} else {
			width = -width
		}
		for _, line := range lines {
			line[column] = fmt.Sprintf("%*s", width, line[column])
		}
	}
	var table strings.Builder
	for _, line := range slices.Insert(lines, 1, rule) {
		fmt.Fprintf(&table, "| %s |\n", strings.Join(line, " | "))
	}
	return table.String()
}
