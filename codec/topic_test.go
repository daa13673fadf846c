package codec_test

import (
	"encoding"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func TestATopicNamesWhatIsNotAllowed(t *testing.T) {
	for want, topic := range map[string]codec.Topic{
		"the TTL is -1ns, and must be 0s to 87600h0m0s":          {TTL: -1},
		"the overflow policy is 3, and must be 0 to 2":           {Overflow: 3},
		"the compression is 3, and must be 0 to 2":               {Compression: 3},
		"the eviction priority is -2, and must be -1 to 1":       {Eviction: -2},
		"the most deliveries is -1, and must be 0 to 2147483647": {MaxDeliveries: -1},
		"the priority is -1, and must be 1 to 15":                {Priority: -1},
		"the priority is 16, and must be 1 to 15":                {Priority: 16},
		"the QoS is -1, and must be 0 to 3":                      {QoS: new(-1)},
		"the QoS is 4, and must be 0 to 3":                       {QoS: new(4)},
	} {
		topic.Name = "a.>"
		wantError(t, topic.Check(), "out of range: "+want)
	}
	for _, name := range []string{"", ">.a", "_dead.a", "_private.>"} {
		wantCode(t, (&codec.Topic{Name: name}).Check(), codec.CodeInvalidSubject)
	}
}

func TestTopicsAndLinksRoundTripInRequestsAndItems(t *testing.T) {
	topic := codec.Topic{
		Name: ">", TTL: codec.MaxTTL, Overflow: codec.OverflowBlock, Compression: codec.Zstd, Eviction: codec.EvictionHigh, MaxDeliveries: math.MaxInt32, Hold: true,
		Priority: codec.MaxPriority, QoS: new(0),
	}
	wantError(t, topic.Check(), "")
	link := codec.Link{From: "a.>", To: "b.>", Cost: math.MaxUint32, Remote: "far", TLS: codec.LinkTLS{CA: "a\n", Cert: "b\n", Key: "c\n"}}
	admin := codec.Admin{Operation: codec.DeleteTopic, Topic: topic, Purge: true, Link: link}
	is(admin, alone(codec.ParseAdmin))(t, admin.Append(nil))
	item := codec.Item{
		Topic:   &topic,
		Link:    &codec.LinkInfo{Link: link, State: codec.LinkDown, Error: "why", Backlog: codec.Backlog{Owed: 1}, Waiting: 2, Taken: math.MaxUint64, Lost: 3},
		Durable: &codec.DurableInfo{Durable: codec.Durable{RetryCount: new(0)}, Failures: 1},
	}
	is(item, alone(codec.ParseItem))(t, item.Append(nil))
}

type setting interface {
	~int8 | ~uint8
	fmt.Stringer
	encoding.TextMarshaler
}

func testWords[T setting](t *testing.T, parse func(*T, []byte) error, what string, first T, words ...string) {
	for i, word := range words {
		want := first + T(i)
		text, err := want.MarshalText()
		wantError(t, err, "")
		wantEqual(t, []string{want.String(), string(text)}, []string{word, word})
		for _, spelling := range []string{word, strings.ToUpper(word)} {
			got := want + 1
			wantError(t, parse(&got, []byte(spelling)), "")
			wantEqual(t, got, want)
		}
	}
	wantEqual(t, []string{(first - 1).String(), (first + T(len(words))).String()}, []string{"unknown", "unknown"})
	for _, text := range []string{"", "unknown", "1"} {
		wantError(t, parse(new(T), []byte(text)), fmt.Sprintf("out of range: %s is %q, and must be one of %s", what, text, strings.Join(words, ", ")))
	}
}

func TestSettingsAreWords(t *testing.T) {
	testWords(t, (*codec.Overflow).UnmarshalText, "the overflow policy", codec.OverflowDrop, "drop", "disconnect", "block")
	testWords(t, (*codec.Eviction).UnmarshalText, "the eviction priority", codec.EvictionLow, "low", "normal", "high")
	testWords(t, (*codec.Compression).UnmarshalText, "the compression", codec.Uncompressed, "none", "s2", "zstd")
}

func TestPatternsOverlapIfASubjectMatchesBoth(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a, b := subject(drawPattern(t)), subject(drawPattern(t))
		want := slices.ContainsFunc(allSubjects, func(s codec.Address) bool { return a.Matches(s) && b.Matches(s) })
		if a.Overlaps(b) != want || b.Overlaps(a) != want {
			t.Fatalf("%s and %s: the overlap is not %v", a, b, want)
		}
	})
	channel := codec.AppendChannel(nil, 0x31323334)
	wantEqual(t, []bool{subject(">").Overlaps(channel), channel.Overlaps(subject("1234"))}, []bool{false, false})
}
