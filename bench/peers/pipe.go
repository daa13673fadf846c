package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const pipeSubject = "lines"

// pipe sends a file through gannet pub and gannet sub, which inherit the load's
// core, and compares their rate with the library's at the same size.
func pipe(lines, size int) trial {
	return func(ctx context.Context, l *lab, s *server) (figures, error) {
		library, err := l.measure(ctx, s, s.driver(), load(1, 1, size))
		if err != nil {
			return nil, err
		}
		dir, err := os.MkdirTemp("", "gannet-pipe-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }()

		sent := numberedLines(lines, size)
		in, out := filepath.Join(dir, "in"), filepath.Join(dir, "out")
		if err := os.WriteFile(in, sent, 0o600); err != nil {
			return nil, err
		}
		took, err := pubIntoSub(ctx, s, in, out, lines)
		if err != nil {
			return nil, err
		}
		received, err := os.ReadFile(out)
		if err != nil {
			return nil, err
		}
		if !bytes.Equal(sent, received) {
			return nil, errors.New("the output of gannet sub differs from the input of gannet pub")
		}
		rate := float64(lines) / took.Seconds() / 1e6
		return figures{commandRate: rate, libraryRate: library[deliveries], shareOfLibrary: rate / library[deliveries]}, nil
	}
}

func numberedLines(lines, size int) []byte {
	text := make([]byte, 0, lines*(size+1))
	for line := range lines {
		text = fmt.Appendf(text, "%0*d\n", size, line)
	}
	return text
}

// pubIntoSub returns the time from starting pub until both commands have ended.
func pubIntoSub(ctx context.Context, s *server, inPath, outPath string, lines int) (time.Duration, error) {
	in, err := os.Open(inPath)
	if err != nil {
		return 0, err
	}
	defer func() { _ = in.Close() }()
	out, err := os.Create(outPath)
	if err != nil {
		return 0, err
	}
	defer func() { _ = out.Close() }() // only sub writes to it

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	awaitSub, err := startSub(ctx, s, out, lines)
	if err != nil {
		return 0, err
	}
	pub := child(ctx, s.program, "pub", pipeSubject, "-s", s.address)
	pub.Stdin = in
	began := time.Now()
	if output, err := pub.CombinedOutput(); err != nil {
		cancel()
		_ = awaitSub() // killed just now
		return 0, fmt.Errorf("gannet pub: %w: %s", err, output)
	}
	err = awaitSub()
	return time.Since(began), err
}

// startSub returns once gannet sub has subscribed, with a function that awaits its end.
func startSub(ctx context.Context, s *server, out *os.File, lines int) (await func() error, err error) {
	sub := child(ctx, s.program, "sub", pipeSubject, "-s", s.address, "--count", strconv.Itoa(lines))
	sub.Stdout = out
	stderr, err := sub.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := sub.Start(); err != nil {
		return nil, err
	}
	var said strings.Builder
	remarks := bufio.NewScanner(io.TeeReader(stderr, &said))
	await = func() error {
		_, readErr := io.Copy(&said, stderr)
		if err := errors.Join(sub.Wait(), readErr); err != nil {
			return fmt.Errorf("gannet sub: %w: %s", err, said.String())
		}
		return nil
	}
	for remarks.Scan() {
		if strings.Contains(remarks.Text(), "subscribed") {
			return await, nil
		}
	}
	return nil, errors.Join(errors.New("gannet sub ended without subscribing"), await())
}
