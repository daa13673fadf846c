package codec_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestWhatAnOrderedFrameCovers(t *testing.T) {
	channel := codec.AppendChannel(nil, 1)
	private, reply := subject(string(instance.SubscriptionKey(1).Append(nil))), subject(string(codec.AppendRequest(instance.ReplyKey().Append(nil), 1)))
	covered := func(o codec.Ordered) (all []bool) {
		for _, address := range []codec.Address{subject("md.a"), subject("fx"), channel, private, reply} {
			all = append(all, o.Covers(address))
		}
		return all
	}
	wantEqual(t, covered(codec.Ordered{}), []bool{false, false, false, false, false})
	wantEqual(t, covered(codec.Ordered{Patterns: codec.AppendChannel(subject("md.>"), 1)}), []bool{true, false, true, true, false})
	wantEqual(t, covered(codec.Ordered{All: true}), []bool{true, true, true, true, false})
}

func TestAnOrderedFrameHasALimit(t *testing.T) {
	longest := subject(string(bytes.Repeat([]byte("a"), codec.MaxSubjectBytes)))
	frame, err := codec.Next(codec.Ordered{Patterns: bytes.Repeat(longest, codec.MaxOrderedPatterns)}.Append(nil))
	wantError(t, err, "")
	_, err = codec.ParseOrdered(frame)
	wantError(t, err, "")
	if _, err := codec.ParseOrdered(codec.Ordered{Patterns: bytes.Repeat(subject("a"), codec.MaxOrderedPatterns+1)}.Append(nil)); !errors.Is(err, codec.CodeMalformed) {
		t.Errorf("too many patterns gave %v", err)
	}
}
