package interop

import (
	"bufio"
	"bytes"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// process is a program that runs until the test ends.
type process struct {
	stdin io.Writer
	// lines has what it prints, and is closed when it exits.
	lines <-chan string
}

func start(t *testing.T, program string, args ...string) process {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	stdin, err := cmd.StdinPipe()
	rig.Check(t, err)
	stdout, err := cmd.StdoutPipe()
	rig.Check(t, err)
	cmd.Stderr = cmd.Stdout
	rig.Check(t, cmd.Start())

	var transcript strings.Builder
	lines := make(chan string, backlog)
	go func() {
		defer close(lines)
		for printed := bufio.NewReader(stdout); ; {
			line, err := printed.ReadString('\n')
			if err != nil {
				return
			}
			line = strings.TrimSuffix(line, "\n")
			transcript.WriteString("\n" + line[:min(len(line), 300)])
			lines <- line
		}
	}()
	t.Cleanup(func() {
		for range lines { // until the transcript is complete
		}
		if _ = cmd.Wait(); t.Failed() {
			t.Logf("%s printed:%s", filepath.Base(program), &transcript)
		}
	})
	return process{stdin, lines}
}

// run runs a program that must succeed, and returns its output.
func run(t *testing.T, input []byte, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(rig.Context(t), program, args...)
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(input), &stderr, time.Second
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", program, args, err, output, &stderr)
	}
	return string(output)
}

// backlog is more lines or messages than any test leaves unread.
const backlog = 1000

// next receives from a channel, and stops the test if that is closed or stays silent.
func next[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value, open := <-from:
		if open {
			return value
		}
		t.Fatal("the program has exited")
	case <-time.After(rig.Patience):
		t.Fatalf("still waiting for a %T", value)
	}
	return value
}
