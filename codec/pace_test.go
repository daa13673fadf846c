package codec_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestPaceHoldsWhatMatches(t *testing.T) {
	subject := func(text string) codec.Address { return codec.AppendSubject(nil, text) }
	patterns := codec.AppendChannel(codec.AppendSubject(codec.AppendSubject(subject("md.>"), "*.bid"), "jobs"), 0x6A6F6273)
	pace, err := codec.ParsePace(codec.Pace{Priority: 5, Patterns: patterns}.Append(nil))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"md.a": true, "md.a.b": true, "fx.bid": true, "jobs": true,
		"md": false, "mdx.a": false, "bid": false, "fx.bid.x": false, "fx.x.bid": false, "jobs.x": false, "job": false,
	} {
		if pace.Holds(codec.DefaultClass, subject(text)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
	if !pace.Holds(codec.DefaultClass, codec.AppendChannel(nil, 0x6A6F6273)) || pace.Holds(codec.DefaultClass, codec.AppendChannel(nil, 0x6D642E61)) {
		t.Error("a channel must match itself, and no subject's pattern")
	}

	all := codec.Pace{Priority: 5}
	for class, want := range map[codec.Class]bool{
		codec.NewClass(codec.NonPersistent, 3, 5): true,
		codec.NewClass(codec.NonPersistent, 3, 6): false,
		codec.NewClass(codec.NonPersistent, 2, 1): false,
		codec.NewClass(codec.FireAndForget, 3, 1): false,
	} {
		if all.Holds(class, subject("anything")) != want {
			t.Errorf("class %#x: want %v", class, want)
		}
	}

	for name, bad := range map[string]codec.Pace{
		"a pattern cut short": {Patterns: patterns[:3]},
		"too many patterns":   {Patterns: bytes.Repeat(subject("a"), codec.MaxPacePatterns+1)},
		"too high a priority": {Priority: codec.MaxPriority + 1},
	} {
		if _, err := codec.ParsePace(bad.Append(nil)); !errors.Is(err, codec.CodeMalformed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
