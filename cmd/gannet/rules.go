package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/codec"
)

// rule is a flag's pattern or channel, in its one spelling.
type rule string

func (r *rule) Decode(ctx *kong.DecodeContext) error {
	spelled, err := decodeVerbatim(ctx, "rule", codec.ParseRule)
	*r = rule(spelled)
	return err
}

// ruleFlags is the rules that user add and user set give.
type ruleFlags struct {
	Read      []rule `sep:"none" placeholder:"RULE" help:"Allow receiving: a pattern such as 'md.>', channel:1234 or 'channel:*'. Each of these flags can be repeated."`
	Write     []rule `sep:"none" placeholder:"RULE" help:"Allow publishing."`
	DenyRead  []rule `sep:"none" placeholder:"RULE" help:"Deny receiving, whatever allows it."`
	DenyWrite []rule `sep:"none" placeholder:"RULE" help:"Deny publishing, whatever allows it."`
}

func (f ruleFlags) addTo(user *codec.User) {
	addRules(&user.Read.Allow, f.Read)
	addRules(&user.Write.Allow, f.Write)
	addRules(&user.Read.Deny, f.DenyRead)
	addRules(&user.Write.Deny, f.DenyWrite)
}

func addRules(to *[]string, rules []rule) {
	for _, r := range rules {
		*to = with(*to, string(r))
	}
}

// with appends an item, unless it is there.
func with[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// ruleRemovalFlags is the rules that user set takes away.
type ruleRemovalFlags struct {
	RemoveRead      []rule `sep:"none" placeholder:"RULE" help:"Remove a --read rule."`
	RemoveWrite     []rule `sep:"none" placeholder:"RULE" help:"Remove a --write rule."`
	RemoveDenyRead  []rule `sep:"none" placeholder:"RULE" help:"Remove a --deny-read rule."`
	RemoveDenyWrite []rule `sep:"none" placeholder:"RULE" help:"Remove a --deny-write rule."`
	ClearRules      bool   `help:"Remove all rules, before any are added."`
}

func (f ruleRemovalFlags) removeFrom(user *codec.User) error {
	if f.ClearRules {
		user.Read, user.Write = codec.Rules{}, codec.Rules{}
		return nil
	}
	return cmp.Or(
		removeRules(&user.Read.Allow, f.RemoveRead, "read"),
		removeRules(&user.Write.Allow, f.RemoveWrite, "write"),
		removeRules(&user.Read.Deny, f.RemoveDenyRead, "deny-read"),
		removeRules(&user.Write.Deny, f.RemoveDenyWrite, "deny-write"),
	)
}

// removeRules fails for a rule that is not there, as the one that was meant would stay in force.
func removeRules(from *[]string, rules []rule, kind string) error {
	for _, r := range rules {
		if !slices.Contains(*from, string(r)) {
			return fmt.Errorf("the user has no %s rule %q; 'gannet user show' lists its rules", kind, r)
		}
	}
	*from = slices.DeleteFunc(*from, func(old string) bool { return slices.Contains(rules, rule(old)) })
	return nil
}

func noteIfPowerless(user codec.User) {
	switch {
	case len(user.Read.Allow)+len(user.Write.Allow) > 0:
	case user.Admin:
		note("%q has no rules that allow anything, so it can administer but neither publish nor subscribe; 'gannet user set' takes --read and --write", user.Name)
	case user.Viewer:
		note("%q has no rules that allow anything, so it can watch the broker but read no message; 'gannet user set' takes --read", user.Name)
	default:
		note("%q has no rules that allow anything, so it can do nothing; 'gannet user set' takes --read and --write", user.Name)
	}
}
