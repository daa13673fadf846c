package codec_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func replyTo(request uint64) string {
	return string(codec.AppendRequest(instance.ReplyKey().Append(nil), request))
}

// reply makes a whole frame of a part.
type reply struct{ codec.Reply }

func (r reply) Append(dst []byte) []byte { return append(r.AppendHead(dst, len(r.Data)), r.Data...) }

func parseReply(f codec.Frame) (reply, error) {
	part, err := codec.ParseReply(f)
	return reply{part}, err
}

func TestPrivateAddressesAreSubjectsThatRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key := codec.PrivateKey(rapid.SliceOfN(rapid.Byte(), 12, 12).Draw(t, "key"))
		text, want, request := key.Append(nil), fmt.Sprintf("_private.%x", key[:]), optional(t, "request", rapid.Uint64Min(1))
		if request != 0 {
			text, want = codec.AppendRequest(text, request), fmt.Sprintf("%s.%016x", want, request)
		}
		if string(text) != want || codec.CheckSubject(text) != nil || !subject(want).IsPrivate() {
			t.Fatalf("got %q, want the private subject %q", text, want)
		}
		if k, r, ok := codec.ParsePrivate(text); k != key || r != request || !ok {
			t.Fatalf("%s parses as %x, %d, %v", text, k, r, ok)
		}
	})
}

func TestWhatOnlyLooksPrivateDoesNotParse(t *testing.T) {
	good := replyTo(1)
	wrong := []string{replyTo(0), good + "0", good[:len(good)-1] + "A"}
	for n := range len(good) {
		if wrong = append(wrong, good[:n]+"x"+good[n+1:]); n != strings.LastIndexByte(good, '.') {
			wrong = append(wrong, good[:n])
		}
	}
	for _, text := range wrong {
		if _, _, ok := codec.ParsePrivate([]byte(text)); ok {
			t.Errorf("%q parses", text)
		}
	}
	for _, address := range []codec.Address{subject("_private"), subject("_privateer.a"), subject("a._private.b"), codec.AppendChannel(nil, 0x5F707269)} {
		wantEqual(t, address.IsPrivate(), false)
	}
}

func TestEachKeyIsDifferent(t *testing.T) {
	keys := map[codec.PrivateKey]bool{}
	for _, i := range []codec.Instance{{0: 1}, {15: 1}} {
		for _, key := range []codec.PrivateKey{i.ReplyKey(), i.SubscriptionKey(0), i.SubscriptionKey(1), i.SubscriptionKey(math.MaxUint32)} {
			keys[key] = true
		}
	}
	wantEqual(t, len(keys), 8)
}

func TestAPrivateAddressTakesOnlyNonPersistentMessagesOfItsOwn(t *testing.T) {
	private, persistent := subject(replyTo(1)), codec.NewClass(codec.Persistent, 0, 1)
	wantError(t, (&codec.Envelope{Address: private, Class: codec.DefaultClass}).Check(1), "")
	wantError(t, (&codec.Envelope{Address: subject("a"), Class: persistent, Reply: private.Subject()}).Check(1), "")
	for _, e := range []codec.Envelope{
		{Address: private, Class: persistent},
		{Address: private, Class: codec.DefaultClass, AlsoBytes: 2, BodyBytes: 2},
		{Address: subject("a"), Class: persistent, Notify: private.Subject()},
	} {
		wantCode(t, e.Check(1), codec.CodeUnsupported)
	}
	wantCode(t, (&codec.Envelope{Class: codec.DefaultClass, AlsoBytes: len(private)}).CheckBody(private), codec.CodeUnsupported)
}

func TestNobodySubscribesToAPrivateAddress(t *testing.T) {
	for _, pattern := range []string{replyTo(1), "_private.>", "_private.*"} {
		wantCode(t, codec.Subscribe{Pattern: subject(pattern)}.Check(), codec.CodeInvalidSubject)
		wantCode(t, codec.Subscribe{Pattern: subject(pattern), Terms: codec.Terms{Durable: "d"}}.Check(), codec.CodeInvalidSubject)
		wantCode(t, codec.Durable{Name: "d", Filters: []string{"a", pattern}}.Check(), codec.CodeInvalidSubject)
	}
}

func TestAPrivateAddressNeedsNoRuleAndCanBeDenied(t *testing.T) {
	private := subject(replyTo(1))
	allowed, _ := compile(t, codec.Rules{}).Decide(private)
	wantEqual(t, []bool{allowed, compile(t, codec.Rules{}).Allows(private)}, []bool{true, true})
	wantEqual(t, compile(t, codec.Rules{Allow: []string{">"}, Deny: []string{"_private.>"}}).Allows(private), false)
	f := compile(t, codec.Rules{Deny: []string{"secret.>"}})
	wantEqual(t, []bool{f.AllowsMessage(private, subject("md.a")), f.AllowsMessage(private, subject("secret.a"))}, []bool{true, false})
}

func TestAnswersToRequestsNeedAllButTheirRest(t *testing.T) {
	part := reply{codec.Reply{Request: math.MaxUint64, Connection: math.MaxUint32, ID: 1 << 63, LeftBytes: codec.MaxMessageBytes, Data: []byte("part")}}
	frame := codec.First(part.Append([]byte("before"))[len("before"):])
	is(part, parseReply)(t, frame)
	for n := 3; n < codec.ReplyHeadBytes; n++ {
		wantCode(t, errorOf(codec.ParseReply(frame[:n])), codec.CodeMalformed)
	}
	unanswered := codec.Unanswered{Request: math.MaxUint64, Failure: &codec.Error{Code: codec.CodeNoListener}}
	frame = unanswered.Append(nil)
	is(unanswered, codec.ParseUnanswered)(t, frame)
	for n := 3; n < len(frame); n++ {
		wantCode(t, errorOf(codec.ParseUnanswered(frame[:n])), codec.CodeMalformed)
	}
}
