package main

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/engine"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startBroker(t *testing.T, address string) *engine.Broker {
	t.Helper()
	broker, err := engine.Start(engine.Config{Listen: address, Loops: 1})
	check(t, err)
	t.Cleanup(func() { _ = broker.Shutdown(t.Context()) })
	return broker
}

// terminal has top running on it.
type terminal struct {
	*testing.T
	top         *exec.Cmd
	keys, inner *os.File
	shown       *transcript
	before      *term.State
}

func startTop(t *testing.T, address string) *terminal {
	t.Helper()
	keys, inner, err := pty.Open()
	check(t, err)
	t.Cleanup(func() { _, _ = inner.Close(), keys.Close() })
	u := &terminal{T: t, top: exec.CommandContext(t.Context(), "gannet", "top", "--interval=100ms", "-s", address), keys: keys, inner: inner, shown: newTranscript()}
	u.before = u.state()
	u.top.Env, u.top.Stdin, u.top.Stdout, u.top.Stderr = []string{raceOptions}, inner, inner, inner
	u.top.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(t, u.top.Start())
	go func() { _, _ = io.Copy(u.shown, keys) }()
	u.await("q quits")
	return u
}

func (u *terminal) state() *term.State {
	state, err := term.GetState(int(u.keys.Fd()))
	check(u.T, err)
	return state
}

func (u *terminal) await(pattern string) {
	u.Helper()
	_, err := u.shown.await(pattern)
	check(u.T, err)
}

func (u *terminal) press(key string) {
	_, err := u.keys.WriteString(key)
	check(u.T, err)
}

func (u *terminal) wantRestored(status int) {
	u.Helper()
	defer time.AfterFunc(patience, func() { _ = u.top.Process.Kill() }).Stop()
	_ = u.top.Wait()
	if got := u.top.ProcessState.ExitCode(); got != status {
		u.Fatalf("top exited with %d:\n%q", got, u.shown)
	}
	u.await(regexp.QuoteMeta(leaveScreen))
	if *u.state() != *u.before {
		u.Error("the terminal's modes are not as before")
	}
}

func TestTopFollowsItsTerminalAndItsBroker(t *testing.T) {
	t.Parallel()
	// A second broker stands for the first after a restart, whose port might be taken by then.
	first, second := startBroker(t, "127.0.0.1:0"), startBroker(t, "127.0.0.1:0")
	conn, err := client.Connect(t.Context(), second.Addr(), client.Name("\x1b]0;owned\a"), client.NoReconnect())
	check(t, err)
	defer func() { _ = conn.Close() }()

	u := startTop(t, first.Addr()+","+second.Addr())
	check(t, pty.Setsize(u.keys, &pty.Winsize{Rows: 3, Cols: 80}))
	u.await(`\x1b\[H(?:.*\n){2}[^\n]*\x1b\[H`)
	check(t, pty.Setsize(u.keys, &pty.Winsize{Rows: 30, Cols: 80}))

	check(t, first.Shutdown(t.Context()))
	u.await(regexp.QuoteMeta(`\x1b]0;owned\a`))
	_ = conn.Close()
	check(t, second.Shutdown(t.Context()))
	u.await("reconnecting; these figures are")

	u.press("q")
	u.wantRestored(0)
	if strings.Contains(u.shown.String(), "\x1b]") {
		t.Error("a client's name has reached the terminal as a command")
	}
}

func TestTopRestoresItsTerminalHoweverItEnds(t *testing.T) {
	t.Parallel()
	broker := startBroker(t, "127.0.0.1:0")
	u := startTop(t, broker.Addr())
	u.press("\x03")
	u.wantRestored(0)

	u = startTop(t, broker.Addr())
	check(t, u.top.Process.Signal(syscall.SIGTERM))
	u.wantRestored(0)

	u = startTop(t, broker.Addr())
	check(t, broker.Accounts().AddUser(t.Context(), client.User{Name: "root", Certificate: true}, ""))
	u.wantRestored(exitFailure)
	u.await(regexp.QuoteMeta(leaveScreen) + "gannet: .*login refused")
}
