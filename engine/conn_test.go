package engine

import (
	"fmt"
	"io"
	"testing"

	"github.com/gannetmq/gannet/codec"
)

func TestEveryErrorHasACodeForThePeer(t *testing.T) {
	for err, want := range map[error]codec.Code{io.EOF: codec.CodeUnknownOutcome, fmt.Errorf("wrapped: %w", errNoStore): codec.CodeUnsupported} {
		if got := codec.Coded(err); got == nil || got.Code != want {
			t.Errorf("%v becomes %v, want %v", err, got, want)
		}
	}
}
