package main

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/gannetmq/gannet/codec"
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

// exact is String, unless that would round.
func (s byteSize) exact() string {
	if shown, _ := humanize.ParseBytes(s.String()); shown == uint64(s) {
		return s.String()
	}
	return strconv.Itoa(int(s))
}

// date is a flag's day.
type date time.Time

func (d *date) UnmarshalText(text []byte) error {
	day, err := time.Parse(time.DateOnly, string(text))
	if err != nil {
		return fmt.Errorf("%q is not a date such as 2030-12-31", text)
	}
	*d = date(day)
	return nil
}

// namespace is an argument's GROUP/PRODUCT.
type namespace struct{ codec.Namespace }

func (n *namespace) Decode(ctx *kong.DecodeContext) (err error) {
	n.Namespace, err = decodeVerbatim(ctx, "namespace", codec.ParseNamespace)
	return err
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

// decodeVerbatim does the same for a value that has a parser.
func decodeVerbatim[T any](ctx *kong.DecodeContext, what string, parse func(string) (T, error)) (value T, err error) {
	token, err := ctx.Scan.PopValue(what)
	if err != nil {
		return value, err
	}
	return parse(token.String())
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

// isGiven reports whether a flag is on the command line, and not just a variable or a default.
func isGiven(command *kong.Context, flag string) bool {
	return slices.ContainsFunc(command.Path, func(p *kong.Path) bool { return p.Flag != nil && p.Flag.Name == flag })
}

func addIf[T any](list *[]T, holds bool, item T) {
	if holds {
		*list = append(*list, item)
	}
}

// decodeID takes a number from 1 up, and fails with advice for anything else.
func decodeID[T ~uint32](ctx *kong.DecodeContext, id *T, advice error) error {
	number, err := strconv.ParseUint(ctx.Scan.Pop().String(), 10, 32)
	if err != nil || number == 0 {
		return advice
	}
	*id = T(number)
	return nil
}
