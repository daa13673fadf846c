//go:build system

package faults

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// binaryVariable names the binary to the process that runs the tests.
const binaryVariable = "GANNET_FAULTS_BINARY"

var (
	// binary is the path of the gannet binary under test.
	binary = os.Getenv(binaryVariable)

	strict = flag.Bool("strict", os.Getenv("CI") != "", "fail the tests that this machine cannot run, instead of skipping them")
)

// The main thread cannot end, so no process may be started on it but by TestMain.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	if binary == "" {
		return supervise()
	}
	// The parallel tests mostly wait, so they need not have a core each.
	if err := flag.Set("test.parallel", "16"); err != nil {
		return err
	}
	for flag.Parse(); *seed == 0; {
		*seed = rand.Uint64()
	}
	m.Run()
	return nil
}

// supervise builds the binary and runs the tests in a second process, so that
// their files, mounts and loop devices go even if they panic or are interrupted.
func supervise() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "gannet-faults-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	binary = filepath.Join(dir, "gannet")
	if err := build(ctx, binary); err != nil {
		return err
	}

	// Whoever may not have a mount namespace may not mount either, and needs none.
	var tests *exec.Cmd
	for _, namespace := range []uintptr{syscall.CLONE_NEWNS, 0} {
		tests = exec.CommandContext(ctx, os.Args[0], os.Args[1:]...)
		tests.Env = append(os.Environ(), binaryVariable+"="+binary, "TMPDIR="+dir)
		tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
		tests.SysProcAttr = &syscall.SysProcAttr{Unshareflags: namespace, Pdeathsig: syscall.SIGKILL}
		if err = tests.Start(); err == nil {
			return tests.Wait()
		}
	}
	return err
}

// build leaves out the race detector, which would multiply the memory that the tests measure.
func build(ctx context.Context, path string, flags ...string) error {
	args := slices.Concat([]string{"build", "-race=false", "-buildvcs=false", "-o", path}, flags, []string{"github.com/gannetmq/gannet/cmd/gannet"})
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("building gannet: %w\n%s", err, output)
	}
	return nil
}

// cannotRun ends a test that this machine does not allow, and says so even without -v.
func cannotRun(t *testing.T, why error) {
	t.Helper()
	if *strict {
		t.Fatalf("cannot run: %v", why)
	}
	fmt.Fprintf(os.Stderr, "SKIPPED %s: %v\n", t.Name(), why)
	t.SkipNow()
}
