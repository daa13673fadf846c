//go:build system && linux

package packaging

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// broker is an installed `gannet serve`, on free ports.
type broker struct {
	t             *testing.T
	cmd           *exec.Cmd
	logFile       string
	exited        chan struct{}
	address, http string
}

var readyLine = regexp.MustCompile(`msg=ready address=(\S+) .*\bhttp=(\S+).*\n`)

func serve(t *testing.T, cmd *exec.Cmd) *broker {
	t.Helper()
	b := &broker{t: t, cmd: cmd, logFile: filepath.Join(t.TempDir(), "log"), exited: make(chan struct{})}
	log, err := os.Create(b.logFile)
	rig.Check(t, err)
	cmd.Stderr = log
	cmd.Env = append(cmd.Env, "GANNET_LISTEN=127.0.0.1:0", "GANNET_HTTP=127.0.0.1:0")
	rig.Check(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // stop has the status
		close(b.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // fails if it has stopped
		<-b.exited
		rig.Check(t, log.Close())
	})
	ready := b.awaitLog(readyLine)
	b.address, b.http = ready[1], ready[2]
	return b
}

func (b *broker) awaitLog(line *regexp.Regexp) (match []string) {
	b.t.Helper()
	rig.Until(b.t, "the log has "+line.String(), func() bool {
		exited, log := b.hasExited(), read(b.t, b.logFile)
		if match = line.FindStringSubmatch(log); match == nil && exited {
			b.t.Fatalf("the broker has exited:\n%s", log)
		}
		return match != nil
	})
	return match
}

func (b *broker) hasExited() bool {
	select {
	case <-b.exited:
		return true
	default:
		return false
	}
}

func (b *broker) stop() {
	b.t.Helper()
	rig.Check(b.t, b.cmd.Process.Signal(syscall.SIGTERM))
	rig.Until(b.t, "the broker has stopped", b.hasExited)
	if !b.cmd.ProcessState.Success() {
		b.t.Fatalf("the broker ended with %v:\n%s", b.cmd.ProcessState, read(b.t, b.logFile))
	}
}

// client runs a command of an installed binary on the broker, and returns what it prints.
func (b *broker) client(binary string, args ...string) string {
	b.t.Helper()
	cmd := command(b.t.TempDir(), "timeout", append([]string{fmt.Sprint(rig.Patience.Seconds()), binary}, args...)...)
	cmd.Env = append(cmd.Env, "GANNET_URL="+b.address)
	return mustRun(b.t, cmd)
}

func (b *broker) page(path string) string {
	b.t.Helper()
	response, err := (&http.Client{Timeout: rig.Patience}).Get("http://" + b.http + path)
	rig.Check(b.t, err)
	defer func() { rig.Check(b.t, response.Body.Close()) }()
	body, err := io.ReadAll(response.Body)
	if rig.Check(b.t, err); response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s: %s\n%s", path, response.Status, body)
	}
	return string(body)
}

// wantWorking checks that a binary is of the release, and that the broker which start
// gives has its console, and carries a message over a restart.
func wantWorking(t *testing.T, binary string, start func() *exec.Cmd) {
	t.Helper()
	wantIn(t, mustRun(t, command(t.TempDir(), binary, "version")), "gannet v"+version+",")

	b := serve(t, start())
	wantIn(t, strings.ToLower(b.page("/")), "<title>gannet")
	b.client(binary, "pub", "jobs.resize", "photo.jpg", "--mode", "persistent", "--any")
	b.stop()

	b = serve(t, start())
	wantIn(t, b.client(binary, "sub", "jobs.resize", "--count", "1"), "photo.jpg")
	b.stop()
}

// wantWorkingAnywhere is wantWorking for a plain `gannet serve` in an empty directory.
func wantWorkingAnywhere(t *testing.T, binary string) {
	t.Helper()
	dir := t.TempDir()
	wantWorking(t, binary, func() *exec.Cmd { return command(dir, binary, "serve") })
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Check(t, err)
	return string(content)
}
