package codec_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

// Some words start alike, so that the tree has to split them.
var words = []string{"a", "ab", "abc", "b"}

func drawPattern(t *rapid.T) string {
	levels := rapid.SliceOfN(rapid.SampledFrom(append([]string{"*"}, words[:3]...)), 0, 3).Draw(t, "levels")
	if len(levels) == 0 || rapid.Bool().Draw(t, "open") {
		levels = append(levels, ">")
	}
	return strings.Join(levels, ".")
}

// allSubjects has a word that no pattern has, and a level more than any.
var allSubjects = func() (all []codec.Address) {
	for last := []string{""}; strings.Count(last[0], ".") < 5; {
		var next []string
		for _, start := range last {
			for _, word := range words {
				next, all = append(next, start+word+"."), append(all, subject(start+word))
			}
		}
		last = next
	}
	return all
}()

func compile(t rapid.TB, rules codec.Rules) *codec.Filter {
	f, err := rules.Compile()
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestAFilterAgreesWithItsRulesOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list := rapid.SliceOfN(rapid.Custom(drawPattern), 0, 5)
		rules, pattern := codec.Rules{Allow: list.Draw(t, "allow"), Deny: list.Draw(t, "deny")}, subject(drawPattern(t))
		var frames []byte
		f, seen := compile(t, rules), map[bool]bool{}
		for _, s := range allSubjects {
			matches := func(rule string) bool { return subject(rule).Matches(s) }
			want := slices.ContainsFunc(rules.Allow, matches) && !slices.ContainsFunc(rules.Deny, matches)
			if f.Allows(s) != want || f.KnowsToAllow(s.String()) != want {
				t.Fatalf("%s: allowed is not %v", s, want)
			}
			if pattern.Matches(s) {
				seen[want], frames = true, codec.AppendBare(frames, codec.DefaultClass, s, nil)
			}
		}
		switch reach := f.Reach(pattern); {
		case f.AllowsEach(frames, pattern.String()) == seen[false], compile(t, rules).AllowsEach(frames, pattern.String()) == seen[false]:
			t.Fatalf("the answer for all of %s is wrong: allowed is %v", pattern, seen)
		case reach == codec.Nothing && seen[true], reach == codec.Everything && seen[false]:
			t.Fatalf("the reach of %s is %d, but allowed is %v", pattern, reach, seen)
		case reach == codec.Some && len(rules.Allow) == 1 && len(rules.Deny) <= 1 && len(seen) < 2:
			t.Fatalf("the reach of %s is left open, but allowed is %v", pattern, seen)
		}
	})
}

func TestTheSameScreenLetsTheSameThrough(t *testing.T) {
	shared := 0
	rapid.Check(t, func(t *rapid.T) {
		list, denials := rapid.SliceOfN(rapid.Custom(drawPattern), 0, 3), [][]string{nil, {"a.>"}, {"a.>", "*.ab"}}
		draw := func() (*codec.Filter, codec.Address) {
			return compile(t, codec.Rules{Allow: list.Draw(t, "allow"), Deny: rapid.SampledFrom(denials).Draw(t, "deny")}), subject(drawPattern(t))
		}
		f, p := draw()
		g, q := draw()
		if f.Screen(p) != g.Screen(q) {
			return
		}
		shared++
		for _, s := range allSubjects {
			if p.Matches(s) && q.Matches(s) && f.Allows(s) != g.Allows(s) {
				t.Fatalf("they differ on %s", s)
			}
		}
	})
	if shared == 0 {
		t.Error("no two had the same screen")
	}
}

func TestManyGoroutinesTeachAFilterMoreThanItKeeps(t *testing.T) {
	rules := codec.Rules{Allow: []string{"*.>"}}
	for n := range 2000 {
		rules.Deny = append(rules.Deny, fmt.Sprintf("%d.*.%d", 2*n, n))
	}
	f := compile(t, rules)
	var askers sync.WaitGroup
	for range 4 {
		askers.Go(func() {
			for n := range 4000 {
				if name := fmt.Sprintf("%d.x.%d", n, n/2); f.Allows(subject(name)) != (n%2 == 1) {
					t.Errorf("the answer for %s is wrong", name)
				}
			}
		})
	}
	askers.Wait()
}

func TestOnlyValidSubjectsAreKnownToBeAllowed(t *testing.T) {
	f := compile(t, codec.Rules{Allow: []string{">", "a.*"}})
	for _, text := range []string{"a.b", "a.b.c", "a.%20", "é.a"} {
		f.Allows(subject(text))
	}
	for _, text := range []string{"", ".", "a.", "a..b", ".a", "a.*", "a.>", "a.b c", "a.%2", "a.%41", strings.Repeat("b", codec.MaxSubjectBytes+1)} {
		if f.Allows(subject("b" + text)); f.KnowsToAllow(text) {
			t.Errorf("%q is known to be allowed", text)
		}
	}
}

func TestTheDecidingRule(t *testing.T) {
	f := compile(t, codec.Rules{
		Allow: []string{"md.>", "*.audit", "_dead.jobs.*", "channel:0x31323334", "channel:ABCD"},
		Deny:  []string{"md.secret.>", "_dead.md.old", "_dead.jobs.pay", "channel:ABCD"},
	})
	for name, want := range map[string]string{
		"md.A": "true md.>", "md.secret.A": "false md.secret.>", "md": "false ", "fx.A": "false ",
		"_dead.md.A": "true md.>", "_dead.md.secret.A": "false md.secret.>", "_dead.md.old": "false _dead.md.old",
		"_dead.jobs.A": "true _dead.jobs.*", "_dead.jobs.pay": "false _dead.jobs.pay", "jobs.A": "false ", "_dead.audit": "false ",
		"#1234": "true channel:0x31323334", "#ABCD": "false channel:ABCD", "#md.A": "false ",
	} {
		address := subject(name)
		quick := f.Allows(address)
		if text, ok := strings.CutPrefix(name, "#"); ok {
			channel, _ := codec.ParseChannel(text)
			address = codec.AppendChannel(nil, channel)
			quick = f.Allows(address)
		} else if original, ok := strings.CutPrefix(name, codec.DeadPrefix); ok {
			quick = f.AllowsDead(subject(original))
		}
		if allowed, rule := f.DecideRead(address); fmt.Sprint(allowed, " ", rule) != want || quick != allowed {
			t.Errorf("%s: %v by %q, and %v the quick way; want %s", name, allowed, rule, quick, want)
		}
	}
	for pattern, want := range map[string]codec.Reach{
		"_dead.>": codec.Some, "_dead.jobs.>": codec.Some, "_dead.md.secret.*": codec.Nothing, "_dead.jobs.pay": codec.Nothing, "_dead.fx.a.b": codec.Nothing,
	} {
		if got := f.Reach(subject(pattern)); got != want {
			t.Errorf("the reach of %s is %d, want %d", pattern, got, want)
		}
	}
}

func TestSubjectsAndChannelsHaveRulesOfTheirOwn(t *testing.T) {
	channel := codec.AppendChannel(nil, 0x31323334)
	subjects, channels := compile(t, codec.Rules{Allow: []string{">"}}), compile(t, codec.Rules{Allow: []string{"channel:*"}})
	wantEqual(t, []bool{subjects.Allows(channel), subjects.Allows(subject("1234")), subjects.AllowsAll()}, []bool{false, true, false})
	wantEqual(t, []bool{channels.Allows(channel), channels.Allows(subject("1234")), channels.AllowsAll()}, []bool{true, false, false})
	wantEqual(t, compile(t, codec.AllowAll()).AllowsAll(), true)
}

func TestBadRulesAreRefused(t *testing.T) {
	for _, rule := range []string{"", "md.>.a", "md*", "channel:", "channel:12345", "channel:>", "a,b"} {
		wantCode(t, errorOf(codec.Rules{Deny: []string{rule}}.Compile()), codec.CodeInvalidSubject)
	}
	wantCode(t, codec.Rules{Allow: slices.Repeat([]string{"a"}, codec.MaxRules+1)}.Check(), codec.CodeOutOfRange)
}

func TestTheLargestUserFitsADocument(t *testing.T) {
	rules := codec.Rules{Allow: slices.Repeat([]string{strings.Repeat("a", codec.MaxSubjectBytes-2) + ".>"}, codec.MaxRules)}
	long := strings.Repeat("<", codec.MaxNameBytes) // which JSON spells with six bytes
	want := codec.Admin{Token: 7, Operation: codec.SetUser, User: codec.User{
		Name: long, Read: rules, Write: rules, Namespaces: slices.Repeat([]codec.Namespace{{Group: long, Product: long}}, codec.MaxUserNamespaces),
	}}
	wantError(t, want.User.Check(), "")
	var more codec.More
	stream := want.Append(nil)
	for ; codec.Frame(stream).Type() == codec.TypeMore; stream = stream[len(codec.First(stream)):] {
		frame, err := codec.Next(stream)
		wantError(t, err, "")
		wantError(t, more.Add(frame), "")
	}
	got, err := codec.ParseAdmin(stream, &more)
	wantError(t, err, "")
	wantEqual(t, got, want)
	wantEqual(t, len(more), 0)
}
