package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"
)

// patience only turns a hang into a failure.
const patience = time.Minute

// transcript is what a process has written to one stream.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
	grew chan struct{}
}

func newTranscript() *transcript { return &transcript{grew: make(chan struct{}, 1)} }

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.grew <- struct{}{}:
	default:
	}
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// await returns the last group of the pattern, once it matches.
func (t *transcript) await(pattern string) (string, error) {
	wanted, deadline := regexp.MustCompile("(?m)"+pattern), time.After(patience)
	for {
		if match := wanted.FindStringSubmatch(t.String()); match != nil {
			return match[len(match)-1], nil
		}
		select {
		case <-t.grew:
		case <-deadline:
			return "", fmt.Errorf("%q never appeared in:\n%s", pattern, t)
		}
	}
}

// process is a gannet command that runs in the background, with stdin open.
type process struct {
	command        *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr *transcript
	// reading is the test's end of stdout. Until read is called, the pipe fills.
	reading *os.File
	copying sync.WaitGroup
}

func startProcess(dir string, env []string, args ...string) (p *process, err error) {
	p = &process{command: exec.Command("gannet", args...), stdout: newTranscript(), stderr: newTranscript()}
	var writing *os.File
	if p.reading, writing, err = os.Pipe(); err != nil {
		return nil, err
	}
	defer func() { _ = writing.Close() }()
	p.command.Dir, p.command.Env, p.command.Stdout, p.command.Stderr = dir, env, writing, p.stderr
	if p.stdin, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	return p, p.command.Start()
}

func (p *process) read() {
	p.copying.Go(func() { _, _ = io.Copy(p.stdout, p.reading) })
}

// wait returns the exit status, which is -1 if the process had to be killed.
func (p *process) wait() int {
	defer time.AfterFunc(patience, func() { _ = p.command.Process.Kill() }).Stop()
	_ = p.command.Wait()
	p.copying.Wait()
	_ = p.reading.Close()
	return p.command.ProcessState.ExitCode()
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	p.wait()
}
