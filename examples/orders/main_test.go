package main

import (
	"slices"
	"strings"
	"testing"
)

func TestEachOrderIsShippedOnceOrCancelled(t *testing.T) {
	var out strings.Builder
	run(&out)
	// Who gets which order, and when, is left to chance.
	got := slices.Sorted(strings.Lines(strings.NewReplacer("ada:", "worker:", "bob:", "worker:").Replace(out.String())))
	const want = `shop: 4 orders wait for a worker
shop: the kettle is shipped
shop: the mug is shipped
shop: the teapot is shipped
shop: the unicorn is cancelled
worker: finds no unicorn, at try 1
worker: finds no unicorn, at try 2
worker: finds no unicorn, at try 3
worker: ships the kettle
worker: ships the mug
worker: ships the teapot
`
	if strings.Join(got, "") != want {
		t.Errorf("got\n%s\nwant, in some order,\n%s", &out, want)
	}
}
