//go:build system

package faults

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// process is a run of the gannet binary, which is killed when the test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
	// stale is set once its log can no longer explain a failure.
	stale bool
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	return startBehind(t, nil, args...)
}

// startBehind starts a process whose calls to the disk pass through g, unless that is nil.
func startBehind(t *testing.T, g *gate, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.CommandContext(t.Context(), binary, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // in case the tests crash
	started := make(chan error)
	go p.run(g, started)
	err := <-started
	if errors.Is(err, errNoGate) {
		cannotRun(t, err)
	}
	rig.Check(t, err)
	t.Cleanup(func() {
		<-p.exited
		if log := p.log(); t.Failed() && !p.stale {
			t.Logf("the end of what gannet %s logged:\n%s", args[0], endOf(log))
		}
	})
	return p
}

// endOf shortens a log, unless the tests run with -v.
func endOf(log string) string {
	if testing.Verbose() {
		return log
	}
	return log[max(len(log)-2*kib, 0):]
}

// run has a thread to itself, which ends with it: both a gate and Pdeathsig
// belong to the thread that starts the process.
func (p *process) run(g *gate, started chan<- error) {
	runtime.LockOSThread()
	defer close(p.exited)
	var err error
	if g != nil {
		err = g.install()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if started <- err; err == nil {
		_ = p.cmd.Wait() // awaitExit has the status
	}
}

// finish runs a command to its end, and returns its status and all that it printed.
func finish(t *testing.T, args ...string) (status int, printed string) {
	t.Helper()
	p := start(t, args...)
	status, p.stale = p.awaitExit(), true
	return status, string(p.stdout.bytes()) + p.log()
}

var readyLine = regexp.MustCompile(`\bready\b.*?(127\.0\.0\.1:\d+)\D`)

// serveArgs fixes the count of loops, so that a broker's memory and descriptors
// do not depend on the machine.
func serveArgs(address, dir string, flags ...string) []string {
	return append([]string{"serve", "--listen", address, "--http", "off", "--data", dir, "--loops", "2"}, flags...)
}

// serve starts a broker on a free port and a new data directory.
func serve(t *testing.T, flags ...string) (broker *process, address string) {
	t.Helper()
	return serveOn(t, t.TempDir(), flags...)
}

func serveOn(t *testing.T, dir string, flags ...string) (broker *process, address string) {
	t.Helper()
	broker = start(t, serveArgs("127.0.0.1:0", dir, flags...)...)
	if !broker.comesUp() {
		t.Fatal("the broker did not start")
	}
	return broker, readyLine.FindStringSubmatch(broker.log())[1]
}

// comesUp waits until a broker is ready or has exited, and reports which.
func (p *process) comesUp() bool {
	p.t.Helper()
	rig.Until(p.t, "the broker is ready", func() bool { return p.isReady() || p.hasExited() })
	return p.isReady()
}

func (p *process) isReady() bool { return readyLine.MatchString(p.log()) }

func (p *process) log() string { return string(p.stderr.bytes()) }

func (p *process) awaitLog(text string) {
	p.t.Helper()
	rig.Until(p.t, fmt.Sprintf("%q is logged", text), func() bool { return strings.Contains(p.log(), text) })
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	rig.Check(p.t, p.cmd.Process.Signal(signal))
}

// freeze returns once the process has stopped.
func (p *process) freeze() {
	p.t.Helper()
	p.signal(syscall.SIGSTOP)
	rig.Until(p.t, "the process has stopped", func() bool { return p.status("State") == "T" })
}

func (p *process) thaw() { p.signal(syscall.SIGCONT) }

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) awaitExit() (status int) {
	p.t.Helper()
	rig.Until(p.t, "the process has exited", p.hasExited)
	return p.cmd.ProcessState.ExitCode()
}

// peakResidentBytes is the most memory that the process has ever used.
func (p *process) peakResidentBytes() int { return p.statusBytes("VmHWM") }

// mappedBytes includes memory that was allocated and never touched.
func (p *process) mappedBytes() int { return p.statusBytes("VmData") }

func (p *process) descriptors() int {
	p.t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
	rig.Check(p.t, err)
	return len(entries)
}

func (p *process) statusBytes(field string) int {
	p.t.Helper()
	kibibytes, err := strconv.Atoi(p.status(field))
	rig.Check(p.t, err)
	return kibibytes * kib
}

func (p *process) status(field string) string {
	p.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	rig.Check(p.t, err)
	words := strings.Fields(string(status))
	return words[slices.Index(words, field+":")+1]
}

// output is a stream of a process, which may be read while it is written.
type output struct {
	mu      sync.Mutex
	written bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written.Write(data)
}

func (o *output) bytes() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written.Bytes()
}
