package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	pageName    = "performance.md"
	chartName   = "performance.svg"
	resultsFrom = "<!-- results -->"
	resultsTo   = "<!-- /results -->"
)

// A page is the text around the results, which is not this command's to change.
type page struct{ before, after string }

func readPage(dir string) (page, error) {
	path := filepath.Join(dir, pageName)
	text, err := os.ReadFile(path)
	if err != nil {
		return page{}, err
	}
	before, rest, _ := strings.Cut(string(text), resultsFrom)
	_, after, found := strings.Cut(rest, resultsTo)
	if !found {
		return page{}, fmt.Errorf("%s has no place for the results: add %s and then %s", path, resultsFrom, resultsTo)
	}
	return page{before, after}, nil
}

func writeDocs(dir string, r report) error {
	p, err := readPage(dir)
	if err != nil {
		return err
	}
	text := p.before + resultsFrom + "\n\n" + r.markdown() + "\n" + resultsTo + p.after
	if err := os.WriteFile(filepath.Join(dir, pageName), []byte(text), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, chartName), []byte(r.chart()), 0o644)
}
