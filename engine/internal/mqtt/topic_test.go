package mqtt_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mqtt"
)

func subjectOf(t rapid.TB, topic string) string {
	t.Helper()
	const before = "before"
	out, err := mqtt.AppendAddress([]byte(before), []byte(topic))
	must(t, err)
	subject := string(out[len(before)+1:])
	wantEqual(t, "the address", string(out), before+string(address(subject)))
	must(t, codec.CheckSubject(subject))
	return subject
}

func topicOf(subject string) string { return string(mqtt.AppendTopic(nil, []byte(subject))) }

func TestTopicsAndSubjects(t *testing.T) {
	for topic, subject := range map[string]string{
		"a/b": "a.b", "/a//b": "%.a.%.b", "/": "%.%", "a/": "a.%", "v1.2/living room": "v1%2E2.living%20room", "$app/x": "%24app.x",
		"*/>": "%2A.%3E", "%": "%25", "%2E": "%252E", "a/%/.": "a.%25.%2E", "größe/日本": "größe.日本", "A_b-9": "A_b-9",
	} {
		wantEqual(t, topic, subjectOf(t, topic), subject)
		wantEqual(t, subject, topicOf(subject), topic)
	}
}

func TestWhatNoTopicCanHoldArrivesEscaped(t *testing.T) {
	for subject, topic := range map[string]string{
		"a%2Fb": "a%2Fb", "%2B.%23": "%2B/%23", "%00%0A%7F": "%00%0A%7F", "%FF%20": "%FF ", "a\u0085": "a%C2%85", "\uFFFF": "%EF%BF%BF", "%": "%",
	} {
		must(t, codec.CheckSubject(subject))
		wantEqual(t, subject, topicOf(subject), topic)
	}
}

func TestATopicMustFitAsASubject(t *testing.T) {
	const most = codec.MaxSubjectBytes
	for _, longest := range []string{strings.Repeat("a", most), strings.Repeat(" ", most/3) + "a", strings.Repeat("/", most/2)} {
		wantEqual(t, "the longest", len(subjectOf(t, longest)), most)
		out, err := mqtt.AppendAddress([]byte("before"), []byte(longest+"ab"))
		wantEqual(t, "a longer one", reasonOf(t, err), mqtt.BadTopic)
		wantEqual(t, "what it leaves", string(out), "before")
	}
}

func TestEveryTopicIsASubjectAndComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topic := topics.Draw(t, "topic")
		subject, want := subjectOf(t, topic), strings.Split(topic, "/")
		for i, level := range want {
			want[i] = spellLevel(level)
		}
		wantEqual(t, "the subject", subject, strings.Join(want, "."))
		wantEqual(t, "the topic", topicOf(subject), topic)
	})
}

func TestEverySubjectIsATopicWithAsManyLevels(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		subject := subjects.Draw(t, "subject")
		must(t, codec.CheckSubject(subject))
		m := parsePublish(t, mqtt.V311, deliver(t, peer(mqtt.V311), &mqtt.Delivery{Subject: []byte(subject)}, nil))
		wantEqual(t, "the levels", strings.Count(string(m.Topic), "/"), strings.Count(subject, "."))
	})
}

func TestFiltersAndPatterns(t *testing.T) {
	longest := strings.Repeat("a", codec.MaxSubjectBytes)
	for _, test := range []struct {
		filter, share string
		patterns      []string
	}{
		{"a/+/c", "", []string{"a.*.c"}},
		{"#", "", []string{">"}},
		{"a/#", "", []string{"a.>", "a"}},
		{"+/#", "", []string{"*.>", "*"}},
		{"/+/", "", []string{"%.*.%"}},
		{"a/>", "", []string{"a.%3E"}},
		{"$share", "", []string{"%24share"}},
		{"$shared/g/a", "", []string{"%24shared.g.a"}},
		{"$share/g.1 é/a.b/#", "$share/g.1 é/", []string{"a%2Eb.>", "a%2Eb"}},
		{"$share/g//", "$share/g/", []string{"%.%"}},
		{"$share/g/$share/h/a", "$share/g/", []string{"%24share.h.a"}},
		{"$share/g/" + longest, "$share/g/", []string{longest}},
		{longest + "/#", "", []string{longest}},
		{longest + "a", "", nil},
		{longest + "a/#", "", nil},
	} {
		f := parseFilter(t, test.filter)
		wantEqual(t, "as spelled", f.String(), test.filter)
		wantEqual(t, "the share of "+test.filter, f.Share(), test.share)
		wantEqual(t, "the patterns of "+test.filter, f.Patterns(), test.patterns)
	}
}

// filterMatches is section 4.7.1 of MQTT 5. The rule for "$" is the router's.
func filterMatches(filter, topic []string) bool {
	switch {
	case len(filter) > 0 && filter[0] == "#":
		return true
	case len(filter) == 0 || len(topic) == 0:
		return len(filter) == len(topic)
	}
	return (filter[0] == "+" || filter[0] == topic[0]) && filterMatches(filter[1:], topic[1:])
}

func TestOnePatternOfAFilterMatchesWhatItDoes(t *testing.T) {
	few := []string{"a", "", ".", "*", ">", "%"}
	rapid.Check(t, func(t *rapid.T) {
		filter := rapid.SliceOfN(rapid.SampledFrom(slices.Concat(few, []string{"+", "+"})), 0, 3).Draw(t, "filter")
		if strings.Join(filter, "/") == "" || rapid.Bool().Draw(t, "with #") {
			filter = append(filter, "#")
		}
		f := parseFilter(t, strings.Join(filter, "/"))
		var try func(levels []string)
		try = func(levels []string) {
			if topic := strings.Join(levels, "/"); topic != "" {
				subject := address(subjectOf(t, topic))
				matching := slices.DeleteFunc(f.Patterns(), func(pattern string) bool { return !address(pattern).Matches(subject) })
				if len(matching) > 1 || len(matching) == 1 != filterMatches(filter, levels) {
					t.Fatalf("of the patterns %q, %q match %q", f.Patterns(), matching, topic)
				}
			}
			for i := 0; i < len(few) && len(levels) < 3; i++ {
				try(append(levels, few[i]))
			}
		}
		try(nil)
	})
}
