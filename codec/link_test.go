package codec_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

// naiveTarget puts what the source's wildcards match in place of the target's, or returns "".
func naiveTarget(l codec.Link, subject string) string {
	var matched []string
	levels, to := strings.Split(subject, "."), strings.Split(l.To, ".")
	for i, level := range strings.Split(l.From, ".") {
		switch level {
		case "*":
			matched = append(matched, levels[i])
		case ">":
			matched = append(matched, strings.Join(levels[i:], "."))
		}
	}
	for i, level := range to {
		if level == "*" || level == ">" {
			to[i], matched = matched[0], matched[1:]
		}
	}
	target := strings.Join(to, ".")
	if len(target) > codec.MaxSubjectBytes || strings.HasPrefix(target, "_dead.") || strings.HasPrefix(target, "_private.") {
		return ""
	}
	return target
}

// drawLink returns a link that may have wildcards, and a subject that matches its source.
func drawLink(t *rapid.T) (codec.Link, string) {
	literals := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "bcd", "%2A", "é", "%"}), 0, 2)
	word := rapid.SampledFrom([]string{"x", "yz", "%3E", "_dead", "_private", strings.Repeat("w", 70)})
	wildcards := slices.Repeat([]string{"*"}, rapid.IntRange(0, 3).Draw(t, "stars"))
	var from, to, levels []string
	addLiterals := func() {
		common := literals.Draw(t, "source's literals")
		from, levels, to = append(from, common...), append(levels, common...), append(to, literals.Draw(t, "target's literals")...)
	}
	for _, wildcard := range wildcards {
		addLiterals()
		from, to, levels = append(from, wildcard), append(to, wildcard), append(levels, word.Draw(t, "level"))
	}
	if addLiterals(); len(wildcards) == 0 || rapid.Bool().Draw(t, "open") {
		from, to, levels = append(from, ">"), append(to, ">"), append(levels, rapid.SliceOfN(word, 1, 3).Draw(t, "rest")...)
	}
	if rapid.IntRange(0, 7).Draw(t, "funnel") == 7 {
		to = []string{"one", "subject"}
	}
	return codec.Link{From: strings.Join(from, "."), To: strings.Join(to, "."), Remote: "far"}, strings.Join(levels, ".")
}

func TestAppendTargetAgreesWithSplitAndJoin(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l, source := drawLink(t)
		if err := l.Check(); err != nil {
			t.Fatal(err)
		}
		var want codec.Address
		if target := naiveTarget(l, source); target != "" {
			want = codec.AppendSubject([]byte("before"), target)
		}
		if got := l.AppendTarget([]byte("before"), []byte(source)); !slices.Equal(got, want) {
			t.Fatalf("%s on the link from %s to %s: got %q, want %q", source, l.From, l.To, []byte(got), []byte(want))
		}
	})
}

func TestATargetIsAtMostTheLongestSubject(t *testing.T) {
	l, longest := codec.Link{From: ">", To: "a.>"}, []byte(strings.Repeat("s", codec.MaxSubjectBytes-2))
	wantEqual(t, len(l.AppendTarget(nil, longest)), codec.MaxAddressBytes)
	wantEqual(t, l.AppendTarget(nil, append(longest, 's')), nil)
}

func TestALinkIsChecked(t *testing.T) {
	for _, l := range []codec.Link{{From: "a", To: "b"}, {From: "a.*.>", To: "b"}, {From: "*.a.>", To: "b.*.>"}, {From: ">", To: ">", Remote: "far"}} {
		wantError(t, l.Check(), "")
	}
	for _, l := range []codec.Link{
		{To: "b"}, {From: "a", To: "b c"}, {From: "a", To: "a"}, {From: "_dead.a", To: "b"}, {From: "a.*", To: "_private.*"},
		{From: "a", To: "b.*"}, {From: "a.*", To: "b.>"}, {From: "*.>", To: "b.>"}, {From: "a.*", To: "*.*"},
	} {
		wantCode(t, l.Check(), codec.CodeInvalidSubject)
	}
	for _, l := range []codec.Link{
		{TLS: codec.LinkTLS{CA: "PEM"}}, {Remote: strings.Repeat("r", 4<<10+1)}, {Remote: "far", TLS: codec.LinkTLS{CA: strings.Repeat("c", 1<<20), Key: "k"}},
	} {
		l.From, l.To = "a", "b"
		wantCode(t, l.Check(), codec.CodeOutOfRange)
	}
}

func TestALinkTakesWhatCostsNoMoreThanItself(t *testing.T) {
	free, ten := codec.Link{}, codec.Link{Cost: 10}
	wantEqual(t, []bool{free.Takes(math.MaxUint32), ten.Takes(0), ten.Takes(10), ten.Takes(11)}, []bool{true, true, true, false})
}

func TestLanesRoundTripAndDoNotMeet(t *testing.T) {
	const last = 1<<59 - 1
	for lane := range codec.MaxPriority + 1 {
		for _, number := range []uint64{0, 1, last} {
			if l, n := codec.Lane(codec.InLane(lane, number)); l != lane || n != number {
				t.Errorf("%d in lane %d comes back as %d in lane %d", number, lane, n, l)
			}
		}
		wantEqual(t, codec.InLane(lane, last)+1, codec.InLane(lane+1, 0))
	}
}

func TestAMessageWithAnOriginalHasOneSubjectAndNoKeyOrNotice(t *testing.T) {
	a, channel, persistent := subject("a"), codec.AppendChannel(nil, 1), codec.NewClass(codec.Persistent, 0, 1)
	wantError(t, (&codec.Envelope{Address: a, Original: a, Class: persistent, Hold: true, Any: true}).Check(1), "")
	wantCode(t, (&codec.Envelope{Address: a, Original: subject("a.*"), Class: persistent}).Check(1), codec.CodeInvalidSubject)
	for _, e := range []codec.Envelope{
		{Address: channel, Original: a}, {Address: a, Original: channel}, {Address: a, Original: a, AlsoBytes: 2, BodyBytes: 2},
		{Address: a, Original: a, Key: []byte("k")}, {Address: a, Original: a, Notify: []byte("n")},
	} {
		e.Class = persistent
		wantError(t, e.Check(1), "out of range: a reply, or a message that has crossed a link, has one subject, no key and no failure notice")
	}
}

func TestOnlyDenyRulesApplyToTheOriginal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list, subjects := rapid.SliceOfN(rapid.Custom(drawPattern), 0, 3), rapid.SampledFrom(allSubjects)
		rules := codec.Rules{Allow: list.Draw(t, "allow"), Deny: list.Draw(t, "deny")}
		f := compile(t, rules)
		for range 10 {
			e := codec.Envelope{Address: subjects.Draw(t, "address"), Original: optional(t, "original", subjects)}
			denied := e.Original != nil && slices.ContainsFunc(rules.Deny, func(rule string) bool { return subject(rule).Matches(e.Original) })
			if f.Denies(e.Original) != denied || denied && !f.HasDenials() {
				t.Fatalf("denied is not %v", denied)
			}
			if want := f.Allows(e.Address) && !denied; f.AllowsMessage(e.Address, e.Original) != want || f.AllowsFrame(e.Append(nil)) != want {
				t.Fatalf("allowed is not %v", want)
			}
		}
	})
}
