package codec

import (
	"cmp"
	"slices"
	"strings"
	"sync"
)

const (
	// MaxRules is how many rules a user can have for reading, and again for writing.
	MaxRules = 4096

	// ChannelPrefix marks a channel where a subject or a pattern could stand.
	ChannelPrefix = "channel:"
	// everyChannel is the rule that matches all channels, as ">" does all subjects.
	everyChannel = ChannelPrefix + "*"
)

// Rules says what may be read, or written: what an Allow rule matches and no Deny
// rule does. A rule is a pattern, "channel:" and a channel, or "channel:*".
type Rules struct {
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

// AllowAll returns the rules that allow every subject and channel.
func AllowAll() Rules { return Rules{Allow: []string{">", everyChannel}} }

// Len returns how many rules there are.
func (r Rules) Len() int { return len(r.Allow) + len(r.Deny) }

// Equal reports whether two have the same rules in the same order.
func (r Rules) Equal(other Rules) bool {
	return slices.Equal(r.Allow, other.Allow) && slices.Equal(r.Deny, other.Deny)
}

// Decide reports whether the user may write to a valid address, or else read it, and by which rule.
func (u User) Decide(writes bool, a Address) (allowed bool, rule string, err error) {
	rules, decide := u.Read, (*Filter).DecideRead
	if writes {
		rules, decide = u.Write, (*Filter).Decide
	}
	filter, err := rules.Compile()
	if err == nil {
		allowed, rule = decide(filter, a)
	}
	return allowed, rule, err
}

// ParseRule checks a rule, and returns it in its one spelling.
func ParseRule(text string) (string, error) {
	name, isChannel := strings.CutPrefix(text, ChannelPrefix)
	switch {
	case !isChannel:
		return text, CheckPattern(text)
	case text == everyChannel:
		return text, nil
	}
	channel, err := ParseChannel(name)
	return channelRule(channel), err
}

func channelRule(c Channel) string { return ChannelPrefix + c.String() }

// Check reports the first rule that is misspelled.
func (r Rules) Check() error {
	err := CheckRange("the number of rules", r.Len(), 0, MaxRules)
	for _, rule := range slices.Concat(r.Allow, r.Deny) {
		_, fault := ParseRule(rule)
		err = cmp.Or(err, fault)
	}
	return err
}

// Filter is Rules, made quick to ask. Its answers never change, and any goroutine may use it.
type Filter struct {
	rules Rules
	// open says that all is allowed.
	open bool

	// dead has the rules that apply to the name of dead letters.
	subjects, dead ruleTree
	quick          automaton // for subjects
	channels       map[Channel]verdict
	everyChannel   verdict

	whole, denials Screen
	frames         func() []byte
}

// The filters that allow everything, and nothing.
var (
	AllFilter, _ = AllowAll().Compile()
	NoFilter, _  = Rules{}.Compile()
)

// verdict says which kinds of rule match.
type verdict uint8

const (
	allow verdict = 1 << iota
	deny
)

// Compile checks the rules, and returns their Filter.
func (r Rules) Compile() (*Filter, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	f := &Filter{rules: r, channels: map[Channel]verdict{}, frames: sync.OnceValue(func() []byte { return r.Append(nil) })}
	f.quick.init(&f.subjects, append(f.add(r.Allow, allow), f.add(r.Deny, deny)...))
	f.whole, f.denials = screenOf(r), screenOf(Rules{Allow: []string{">"}, Deny: r.Deny})
	f.open = len(r.Deny) == 0 && f.everyChannel == allow && slices.Contains(r.Allow, ">")
	return f, nil
}

// add takes in rules of one kind, and returns those that are for subjects.
func (f *Filter) add(rules []string, kind verdict) (patterns []string) {
	for _, rule := range rules {
		switch name, isChannel := strings.CutPrefix(rule, ChannelPrefix); {
		case rule == everyChannel:
			f.everyChannel |= kind
		case isChannel:
			channel, _ := ParseChannel(name)
			f.channels[channel] |= kind
		default:
			if f.subjects.add(rule, rule, kind); appliesToDead(rule, kind) {
				f.dead.add(rule, rule, kind)
			}
			patterns = append(patterns, rule)
		}
	}
	return patterns
}

// Rules returns what the filter was made of. The caller leaves it unchanged.
func (f *Filter) Rules() Rules { return f.rules }

// Frames returns them as they are sent to a client. The caller leaves that unchanged too.
func (f *Filter) Frames() []byte { return f.frames() }

// AllowsAll reports whether there is no need to ask about any address.
func (f *Filter) AllowsAll() bool { return f.open }

// Allows reports whether a valid address passes. A private one needs no rule that
// allows it. It allocates only while it learns its way.
func (f *Filter) Allows(a Address) bool {
	if f.open {
		return true
	}
	v := f.match(a)
	return v == allow || v == 0 && a.IsPrivate()
}

// HasDenials reports whether Denies can say yes.
func (f *Filter) HasDenials() bool { return len(f.rules.Deny) > 0 }

// Denies reports whether a deny rule matches a valid address, which may be nil.
func (f *Filter) Denies(a Address) bool { return len(a) > 0 && f.HasDenials() && f.match(a)&deny != 0 }

// AllowsMessage is Allows for a message that may have an original address, which must not be denied.
func (f *Filter) AllowsMessage(address, original Address) bool {
	return f.Allows(address) && !f.Denies(original)
}

// AllowsFrame is AllowsMessage for a checked message frame.
func (f *Filter) AllowsFrame(frame Frame) bool {
	return f.AllowsMessage(frame.Address(), frame.Original())
}

// KnowsToAllow is CheckSubject and Allows in one pass, for the plain subjects whose
// like Allows has met. For any other it says no.
func (f *Filter) KnowsToAllow(subject string) bool {
	return len(subject) <= MaxSubjectBytes && f.quick.knowsToAllow(subject)
}

// AllowsEach is Allows for whole message frames, whose subjects all match a pattern.
func (f *Filter) AllowsEach(frames []byte, pattern string) bool {
	return f.quick.allowsEach(frames, pattern[:max(strings.IndexAny(pattern, "*>"), 0)])
}

func (f *Filter) match(a Address) verdict {
	if a.IsChannel() {
		return f.everyChannel | f.channels[a.Channel()]
	}
	return f.quick.match(a.Subject())
}

// AllowsDead is Allows for the dead letters of a subject. They go by the rules of
// that subject, and by those for the name that they are asked for by.
func (f *Filter) AllowsDead(subject Address) bool {
	name := append(append(make([]byte, 0, len(DeadPrefix)+MaxSubjectBytes), DeadPrefix...), subject.Subject()...)
	return f.match(subject)|f.dead.match(name) == allow
}

// AllowsStored is AllowsMessage for what may be a dead letter.
func (f *Filter) AllowsStored(address, original Address, dead bool) bool {
	if dead {
		return f.AllowsDead(address) && !f.Denies(original)
	}
	return f.AllowsMessage(address, original)
}

// appliesToDead keeps a rule such as "*.orders" from allowing dead letters by chance.
func appliesToDead(rule string, kind verdict) bool {
	return kind == deny || strings.HasPrefix(rule, DeadPrefix)
}

// Decide is Allows, and also returns the deciding rule, or "" if none matches.
func (f *Filter) Decide(a Address) (allowed bool, rule string) { return f.decide(a, a) }

// DecideRead is Decide for reading, in which the name of dead letters goes by AllowsDead.
func (f *Filter) DecideRead(a Address) (allowed bool, rule string) {
	if !a.IsChannel() && IsDead(a.Subject()) {
		return f.decide(a, AppendSubject(nil, string(a.Subject()[len(DeadPrefix):])))
	}
	return f.Decide(a)
}

func (f *Filter) decide(a, original Address) (allowed bool, rule string) {
	find := func(rules []string, kind verdict) int {
		return slices.IndexFunc(rules, func(rule string) bool {
			return ruleMatches(rule, original) || appliesToDead(rule, kind) && ruleMatches(rule, a)
		})
	}
	if i := find(f.rules.Deny, deny); i >= 0 {
		return false, f.rules.Deny[i]
	}
	if i := find(f.rules.Allow, allow); i >= 0 {
		return true, f.rules.Allow[i]
	}
	return a.IsPrivate(), ""
}

func ruleMatches(rule string, a Address) bool {
	if strings.HasPrefix(rule, ChannelPrefix) {
		rule, _ = ParseRule(rule)
		return a.IsChannel() && (rule == everyChannel || rule == channelRule(a.Channel()))
	}
	return AppendSubject(nil, rule).Matches(a)
}
