//go:build system

package faults

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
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
}

func start(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.CommandContext(t.Context(), binary, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // in case the tests crash
	rig.Check(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // awaitExit has the status
	}()
	t.Cleanup(func() {
		<-p.exited
		if log := p.log(); t.Failed() {
			t.Logf("the end of what gannet %s logged:\n%s", args[0], log[max(len(log)-2*kib, 0):])
		}
	})
	return p
}

var readyLine = regexp.MustCompile(`ready.*?(127\.0\.0\.1:\d+)\D`)

// serve starts a broker on a free port. The count of loops is fixed so that its
// memory and descriptors do not depend on the machine.
func serve(t *testing.T, flags ...string) (broker *process, address string) {
	t.Helper()
	broker = start(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--loops", "2"}, flags...)...)
	rig.Until(t, "the broker is ready", func() bool { return readyLine.MatchString(broker.log()) || broker.hasExited() })
	ready := readyLine.FindStringSubmatch(broker.log())
	if ready == nil {
		t.Fatal("the broker did not start")
	}
	return broker, ready[1]
}

func (p *process) log() string { return string(p.stderr.bytes()) }

func (p *process) awaitLog(text string, times int) {
	p.t.Helper()
	rig.Until(p.t, fmt.Sprintf("%q is logged", text), func() bool { return strings.Count(p.log(), text) >= times })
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
