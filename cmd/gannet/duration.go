package main

import (
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

// durationPart is a number and its unit, at the start of a text.
var durationPart = regexp.MustCompile(`^([0-9.]+)[\s\pZ]*(\pL*)[\s\pZ]*`)

// durationUnits gives each unit as a multiple of one that time.ParseDuration knows.
var durationUnits = []struct {
	spellings *regexp.Regexp
	base      string
	times     time.Duration
}{
	{regexp.MustCompile(`^(?i:ns)$`), "ns", 1},
	{regexp.MustCompile(`^(?i:us|µs)$`), "us", 1},
	{regexp.MustCompile(`^(?i:ms|milliseconds?)$`), "ms", 1},
	{regexp.MustCompile(`^(?i:s|secs?|seconds?)$`), "s", 1},
	{regexp.MustCompile(`^(m|(?i:mins?|minutes?))$`), "m", 1}, // M may mean months
	{regexp.MustCompile(`^(?i:h|hrs?|hours?)$`), "h", 1},
	{regexp.MustCompile(`^(?i:d|days?)$`), "h", 24},
	{regexp.MustCompile(`^(?i:w|weeks?)$`), "h", 7 * 24},
}

// parseDuration reads a duration as people write it: 250ms, 1h30m, 7d, 2 min.
func parseDuration(text string) (total time.Duration, err error) {
	rest, negative := strings.CutPrefix(strings.TrimSpace(text), "-")
	if rest == "0" {
		return 0, nil
	}
	if _, err := strconv.ParseUint(strings.Replace(rest, ".", "", 1), 10, 64); err == nil {
		return 0, fmt.Errorf("%s is a bare number, and a duration needs a unit, as in %[1]ss or %[1]sms", strings.TrimSpace(text))
	}
	for more := true; more; more = rest != "" {
		part, length := firstDuration(rest)
		if length == 0 || total > math.MaxInt64-part {
			return 0, fmt.Errorf("%q is not a duration such as 250ms, 30s, 1h30m or 7d", text)
		}
		total, rest = total+part, rest[length:]
	}
	if negative {
		return -total, nil
	}
	return total, nil
}

// firstDuration reads one number and its unit. The length is 0 if there is none, or it is too large.
func firstDuration(text string) (part time.Duration, length int) {
	match := durationPart.FindStringSubmatch(text)
	for _, unit := range durationUnits {
		if match != nil && unit.spellings.MatchString(match[2]) {
			if part, err := time.ParseDuration(match[1] + unit.base); err == nil && part <= math.MaxInt64/unit.times {
				return part * unit.times, len(match[0])
			}
		}
	}
	return 0, 0
}

// humanDurations has every flag's duration read by parseDuration.
func humanDurations() kong.Option {
	return kong.TypeMapper(reflect.TypeFor[time.Duration](), kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		duration, err := decodeVerbatim(ctx, "duration", parseDuration)
		target.SetInt(int64(duration))
		return err
	}))
}
