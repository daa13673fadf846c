package main

import (
	"testing"

	"github.com/gannetmq/gannet/codec"
)

// A subscription that lies wholly within the rules would cost the broker nothing.
func TestTheRulesCutIntoTheSubscription(t *testing.T) {
	rules := rulesOf(userName(0))
	filter, err := rules.Compile()
	if err != nil {
		t.Fatal(err)
	}
	if count := len(rules.Allow) + len(rules.Deny); count != 100 {
		t.Errorf("there are %d rules", count)
	}
	if reach := filter.Reach(codec.AppendSubject(nil, feedPattern)); reach == codec.Everything || !filter.Allows(codec.AppendSubject(nil, feedSubject)) {
		t.Errorf("the rules must allow %s, and only a part of %s", feedSubject, feedPattern)
	}
}
