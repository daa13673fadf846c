package main

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

// byteSize is a flag's size as people write it: 3072, 64KiB, 1.5GB.
type byteSize int

func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	// ParseBytes skips commas, and would read a decimal comma's 1,5GiB as 15GiB.
	if err != nil || size > math.MaxInt || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size such as 3072, 64KiB or 1.5GB", text)
	}
	*s = byteSize(size)
	return nil
}

func (s byteSize) String() string {
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(s)))
}

// header is a flag's KEY=VALUE.
type header struct{ key, value string }

func (h *header) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("header")
	if err != nil {
		return err
	}
	var found bool
	if h.key, h.value, found = strings.Cut(token.String(), "="); !found {
		return fmt.Errorf("%q is not KEY=VALUE", token)
	}
	return nil
}

// verbatimStrings keeps an argument's bytes. Kong's own decoder goes through
// JSON, which replaces those that are not UTF-8.
func verbatimStrings() kong.Option {
	return kong.KindMapper(reflect.String, kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		token, err := ctx.Scan.PopValue("string")
		if err == nil {
			target.SetString(token.String())
		}
		return err
	}))
}

func positive[T ~int | ~int64](flag string, value T) error {
	if value <= 0 {
		return fmt.Errorf("%s must be more than 0", flag)
	}
	return nil
}

func notNegative(flag string, value time.Duration) error {
	if value < 0 {
		return fmt.Errorf("%s must be 0 or more", flag)
	}
	return nil
}

// valueOr is for the flags whose absence means something other than 0.
func valueOr[T any](flag *T, absent T) T {
	if flag == nil {
		return absent
	}
	return *flag
}
