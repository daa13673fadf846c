package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// The race detector would otherwise hold each process for a second at its exit.
const raceOptions = "GORACE=atexit_sleep_ms=0"

// noHTTP keeps brokers off the default port. A script that needs one gives --http.
const noHTTP = "GANNET_HTTP=off"

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gannet": main}) }

// TestScripts runs the transcripts in testdata. Testscript cannot wait for what
// a background command prints, so these commands are added:
//
//	start NAME ARG...              start any gannet command
//	serve NAME ARG...              start a broker with its data in NAME, and point GANNET_URL and ADDRESS at it
//	sub NAME ARG...                start a subscriber, and wait for "subscribed"
//	stuck NAME ARG...              the same, with nobody reading its stdout
//	pub NAME ARG...                start a publisher
//	type NAME LINE                 write a line to its stdin
//	feed NAME FILE                 write a file to its stdin
//	end NAME                       close its stdin
//	read NAME                      start reading its stdout
//	close NAME                     close the reading end of its stdout
//	await NAME stdout|stderr REGEXP [VARIABLE]   wait for a match, and set a variable to its group
//	signal NAME INT|TERM|HUP|KILL|STOP|CONT
//	exits NAME STATUS              wait for it; stdout and stderr are then its own
//	eventually REGEXP ARG...       run gannet until its stdout matches
//	capture VARIABLE REGEXP        set a variable to the group that matches in stdout or stderr
//	damage DIR TEXT                flip a bit where the files of DIR hold TEXT
//	absent DIR TEXT                fail if they hold it
//	appears FILE                   wait until it exists
//	lines FILE COUNT BYTES         write numbered lines, each with an LF
//	bytes FILE QUOTED              write a Go string literal
//	join FILE PART...              write files one after the other
//	windows FILE SOURCE            copy a text, with a byte order mark and CRLF
//	halve FILE                     cut a file in the middle
func TestScripts(t *testing.T) {
	certificates := certificateVariables(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = slices.Concat(env.Vars, certificates, []string{raceOptions, noHTTP})
			env.Values[processesKey{}] = map[string]*process{}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"start":      command(func(s script, name string, args []string) { s.start(name, args...) }),
			"serve":      command(script.serve),
			"sub":        command(script.sub),
			"stuck":      command(script.stuck),
			"pub":        command(script.pub),
			"type":       command(script.typeLine),
			"feed":       command(script.feed),
			"end":        command(script.end),
			"read":       command(script.read),
			"close":      command(script.close),
			"await":      command(script.await),
			"signal":     command(script.signal),
			"exits":      command(script.exits),
			"eventually": command(script.eventually),
			"capture":    command(script.capture),
			"damage":     command(script.damage),
			"absent":     command(script.absent),
			"appears":    command(script.appears),
			"lines":      command(script.lines),
			"join":       command(script.join),
			"windows":    command(script.windows),
			"halve":      command(script.halve),
			"bytes":      command(script.bytes),
		},
	})
}

type (
	script       struct{ *testscript.TestScript }
	processesKey struct{}
)

func command(run func(s script, name string, args []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		run(script{ts}, args[0], args[1:])
	}
}

func (s script) processes() map[string]*process { return s.Value(processesKey{}).(map[string]*process) }

func (s script) start(name string, args ...string) *process {
	p, err := startProcess(s.MkAbs("."), []string{raceOptions, noHTTP, "GANNET_URL=" + s.Getenv("GANNET_URL"), "GANNET_TLS_CA=" + s.Getenv("GANNET_TLS_CA")}, args...)
	s.Check(err)
	s.Defer(p.kill)
	s.processes()[name] = p
	return p
}

func (s script) serve(name string, args []string) {
	if !slices.Contains(args, "--transient") {
		args = append([]string{"--data", name}, args...)
	}
	p := s.start(name, append([]string{"serve", "--listen=127.0.0.1:0"}, args...)...)
	address, err := p.stderr.await(`ready address=(\S+) `)
	s.Check(err)
	s.Setenv("ADDRESS", address)
	s.Setenv("GANNET_URL", address)
}

func (s script) stuck(name string, args []string) {
	s.start(name, append([]string{"sub"}, args...)...)
	s.await(name, []string{"stderr", "^subscribed$"})
}

func (s script) sub(name string, args []string) {
	s.stuck(name, args)
	s.read(name, nil)
}

func (s script) pub(name string, args []string) { s.start(name, append([]string{"pub"}, args...)...) }

func (s script) typeLine(name string, args []string) {
	_, err := fmt.Fprintln(s.processes()[name].stdin, args[0])
	s.Check(err)
}

func (s script) feed(name string, args []string) {
	_, err := io.WriteString(s.processes()[name].stdin, s.ReadFile(args[0]))
	s.Check(err)
}

func (s script) end(name string, _ []string) { s.Check(s.processes()[name].stdin.Close()) }

func (s script) read(name string, _ []string) { s.processes()[name].read() }

func (s script) close(name string, _ []string) { s.Check(s.processes()[name].reading.Close()) }

func (s script) await(name string, args []string) {
	p := s.processes()[name]
	group, err := map[string]*transcript{"stdout": p.stdout, "stderr": p.stderr}[args[0]].await(args[1])
	if s.Check(err); len(args) > 2 {
		s.Setenv(args[2], group)
	}
}

func (s script) signal(name string, args []string) {
	signals := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "KILL": os.Kill, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT}
	s.Check(s.processes()[name].command.Process.Signal(signals[args[0]]))
}

func (s script) exits(name string, args []string) {
	p := s.processes()[name]
	if status := p.wait(); status != s.number(args[0]) {
		s.Fatalf("%s exited with %d:\n%s", name, status, p.stderr)
	}
	_, _ = io.WriteString(s.Stdout(), p.stdout.String())
	_, _ = io.WriteString(s.Stderr(), p.stderr.String())
}

func (s script) number(text string) int {
	n, err := strconv.Atoi(text)
	s.Check(err)
	return n
}
