package fuzz

import (
	"strings"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// FuzzRules holds the tree of rules against the rules one by one.
func FuzzRules(f *testing.F) {
	f.Add("md.> *.a channel:* _dead.x", "md.secret.> channel:1234", "md.secret.a", "md.*.>")
	f.Add("a.%.b é.*", "", "é.x", "_dead.>")
	f.Add("md.>", "_private.a.>", "_private.b", "_private.b")
	f.Fuzz(func(t *testing.T, allow, deny, subject, pattern string) {
		filter, err := codec.Rules{Allow: strings.Fields(allow), Deny: strings.Fields(deny)}.Compile()
		if !accepted(t, err) || codec.CheckSubject(subject) != nil {
			return
		}
		address := codec.AppendSubject(nil, subject)
		filter.Allows(address) // so that the next answer is the automaton's
		quick := filter.Allows(address)
		if filter.KnowsToAllow(pattern) && (codec.CheckSubject(pattern) != nil || !filter.Allows(codec.AppendSubject(nil, pattern))) {
			t.Fatal("it is known to be allowed, and is not")
		}
		if filter.Denies(address) && quick {
			t.Fatal("it is both denied and allowed")
		}
		original, dead := strings.CutPrefix(subject, codec.DeadPrefix)
		if dead {
			quick = filter.AllowsDead(codec.AppendSubject(nil, original))
		}
		if allowed, rule := filter.DecideRead(address); allowed != quick {
			t.Fatalf("allowed is %v by %q, and %v by the tree", allowed, rule, quick)
		}
		if address.IsPrivate() { // which no subscription's pattern matches
			return
		}
		if codec.CheckPattern(pattern) != nil || !codec.AppendSubject(nil, pattern).Matches(address) || dead != codec.IsDead([]byte(pattern)) {
			return
		}
		if reach := filter.Reach(codec.AppendSubject(nil, pattern)); reach == codec.Nothing && quick || reach == codec.Everything && !quick {
			t.Fatalf("the reach is %d, and allowed is %v", reach, quick)
		}
	})
}

// FuzzNamespace checks that a namespace reads back as it is shown.
func FuzzNamespace(f *testing.F) {
	f.Add("acme/feed")
	f.Add("/")
	f.Fuzz(func(t *testing.T, text string) {
		if n, err := codec.ParseNamespace(text); accepted(t, err) {
			if again, err := codec.ParseNamespace(n.String()); err != nil || again != n {
				t.Fatalf("%q comes back as %q, %v", n, again, err)
			}
		}
	})
}
