package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gannetmq/gannet/codec"
)

// modelLines returns the lines before the first that is too long, and its number or 0.
func modelLines(text string, maxBytes int) (lines []string, refused int) {
	for line := range strings.Lines(text) {
		if bare, ended := strings.CutSuffix(line, "\n"); ended {
			line = strings.TrimSuffix(bare, "\r")
		}
		if len(line) > maxBytes {
			return lines, len(lines) + 1
		}
		lines = append(lines, line)
	}
	return lines, 0
}

func collectLines(input io.Reader, maxBytes int) (lines []string, err error) {
	err = eachLine(input, maxBytes, func(line []byte) error {
		lines = append(lines, string(line))
		return nil
	})
	return lines, err
}

// The padding brings the fuzzer's few bytes to the edge of the read buffer.
func FuzzEachLine(f *testing.F) {
	for _, text := range []string{"", "\n", "a", "a\r", "\r\n", "a\r\r\n\n\rb\n", "\xef\xbb\xbf\x00\xff \n", "\r\nb"} {
		for _, padding := range []uint32{0, inputBytes - 1, inputBytes, 2*inputBytes - 1, 2 * inputBytes} {
			for slack := range uint8(3) {
				f.Add(text, padding, slack)
			}
		}
	}
	f.Fuzz(func(t *testing.T, text string, padding uint32, slack uint8) {
		padding %= 3 * inputBytes
		text = strings.Repeat("x", int(padding)) + text
		maxBytes := max(int(padding)+int(slack)-1, 0)
		want, refused := modelLines(text, maxBytes)
		for _, reader := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.DataErrReader} {
			got, err := collectLines(reader(strings.NewReader(text)), maxBytes)
			if !slices.Equal(got, want) {
				t.Fatalf("got the lines %.40q, want %.40q", got, want)
			}
			if (err == nil) != (refused == 0) || err != nil && !strings.HasPrefix(err.Error(), fmt.Sprintf("line %d: too large", refused)) {
				t.Fatalf("got the error %v, want line %d refused", err, refused)
			}
		}
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	_, err := collectLines(io.MultiReader(strings.NewReader("a\n"), endless{}), 1<<20)
	if want := "line 2: too large for one message: the limit is 1MiB (1048576 bytes)"; err == nil || err.Error() != want {
		t.Fatalf("got %v, want %s", err, want)
	}
}

func TestALineCutShortByAnErrorIsNotUsed(t *testing.T) {
	lines, err := collectLines(io.MultiReader(strings.NewReader("a\nb"), iotest.ErrReader(os.ErrClosed)), 10)
	if !slices.Equal(lines, []string{"a"}) || !errors.Is(err, os.ErrClosed) {
		t.Fatalf("got %q and %v", lines, err)
	}
}

func TestLinesAllocateNothing(t *testing.T) {
	text := strings.Repeat("tick\n", 100_000)
	allocations := testing.AllocsPerRun(1, func() {
		_ = eachLine(strings.NewReader(text), 10, func([]byte) error { return nil })
	})
	if allocations > 10 {
		t.Fatalf("%v allocations", allocations)
	}
}

func TestAnOversizedFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sparse")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Truncate(path, codec.MaxPayloadBytes+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := readPayload(path, codec.MaxPayloadBytes); err == nil || !strings.Contains(err.Error(), "the limit is 64MiB") {
		t.Fatalf("got %v", err)
	}
}

func BenchmarkEachLine(b *testing.B) {
	const count = 100_000
	text := strings.Repeat("AAPL,187.20,1000\n", count)
	for b.Loop() {
		_ = eachLine(strings.NewReader(text), 100, func([]byte) error { return nil })
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*count), "ns/line")
}
