//go:build system

package faults

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// binary is the path of the gannet binary under test.
var binary string

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) error {
	// The parallel tests mostly wait, so they need not have a core each.
	if err := flag.Set("test.parallel", "16"); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "gannet-faults-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// The race detector would multiply the memory that the tests measure.
	binary = filepath.Join(dir, "gannet")
	build := exec.CommandContext(context.Background(),
		"go", "build", "-race=false", "-buildvcs=false", "-o", binary, "github.com/gannetmq/gannet/cmd/gannet")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building gannet: %w\n%s", err, output)
	}
	m.Run()
	return nil
}
