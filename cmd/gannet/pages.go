package main

import (
	"context"
	"iter"
	"math"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
)

// pageFlags is for the lists that the broker filters, and gives in pages.
type pageFlags struct {
	Match string `placeholder:"TEXT" help:"List only what contains this text."`
	Count *int   `placeholder:"N" help:"List at most N. Default: all."`
}

// AfterApply is called by Kong.
func (f *pageFlags) AfterApply() error { return positive("--count", valueOr(f.Count, 1)) }

// pages is how to get a list: a page at a time, each from the cursor of the item before.
type pages[T any] struct {
	ask    func(context.Context, client.Page) ([]T, error)
	cursor func(T) string
}

// items asks at first for as many as are likely to be read. It ends after an error.
func (p pages[T]) items(ctx context.Context, match string, likely int) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page := (client.Page{Match: match, Limit: min(likely, codec.MaxPageItems)}); ; page.Limit = codec.MaxPageItems {
			items, err := p.ask(ctx, page)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
			if len(items) == 0 {
				return
			}
			page.After = p.cursor(items[len(items)-1])
		}
	}
}

// collect returns the items that the flags ask for.
func (p pages[T]) collect(ctx context.Context, flags pageFlags) (all []T, err error) {
	most := valueOr(flags.Count, math.MaxInt)
	for item, err := range p.items(ctx, flags.Match, most) {
		if err != nil {
			return nil, err
		}
		if all = append(all, item); len(all) == most {
			break
		}
	}
	return all, nil
}

// matching says why a list is empty, if that may be for --match.
func (l listing[T]) matching(flags pageFlags) listing[T] {
	if flags.Match != "" {
		l.none += " that match"
	}
	return l
}
