package fuzz

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// FuzzLink holds a link's target against a regular expression's replacement.
func FuzzLink(f *testing.F) {
	f.Add("md.*.>", "eu.*.x.>", "md.a.b.c")
	f.Add("*.é.*", "*.*", "_dead.é.%2A")
	f.Add(">", "all", "a.%.b")
	f.Add("a.>", "longer.>", "a."+strings.Repeat("s", codec.MaxSubjectBytes-2))
	wildcards := strings.NewReplacer(".", `\.`, "*", `([^.]+)`, ">", `(.+)`)
	f.Fuzz(func(t *testing.T, from, to, source string) {
		link := codec.Link{From: from, To: to}
		if !accepted(t, link.Check()) || codec.CheckSubject(source) != nil || !subject(from).Matches(subject(source)) {
			return
		}
		if !subject(from).Overlaps(subject(source)) {
			t.Fatal("the source matches, and does not overlap")
		}
		want := to
		for _, matched := range regexp.MustCompile("^" + wildcards.Replace(from) + "$").FindStringSubmatch(source)[1:] {
			if i := strings.IndexAny(want, "*>"); i >= 0 {
				want = want[:i] + matched + want[i+1:]
			}
		}
		got := link.AppendTarget(nil, []byte(source))
		if valid := codec.CheckDeclarable(want) == nil; valid != (got != nil) || valid && !bytes.Equal(got, subject(want)) {
			t.Fatalf("the target is %q, want %q", []byte(got), want)
		}
	})
}

// FuzzPrivate checks that a private address reads back as it is spelled.
func FuzzPrivate(f *testing.F) {
	f.Add(instance.SubscriptionKey(1).Append(nil))
	f.Add(replyTo(firstRequest))
	f.Add(replyTo(0))
	f.Add(append(replyTo(1)[:len(replyTo(1))-1], 'A'))
	f.Fuzz(func(t *testing.T, text []byte) {
		key, request, ok := codec.ParsePrivate(text)
		again := key.Append(nil)
		if request != 0 {
			again = codec.AppendRequest(again, request)
		}
		if ok && !bytes.Equal(again, text) {
			t.Fatalf("%q comes back as %q", text, again)
		}
	})
}
