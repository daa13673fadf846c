//go:build system && linux

package packaging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

const (
	module  = "github.com/gannetmq/gannet"
	version = "0.9.0-rc.1"
)

// scratch holds all that the tests share, and repository the release.
var scratch, repository string

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if scratch, err = os.MkdirTemp("", "gannet-packaging-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	repository = filepath.Join(scratch, "gannet")
	if err := release(); err != nil {
		return err
	}
	m.Run()
	return nil
}

// release commits and tags a copy of the working tree, with what is not yet committed there.
func release() error {
	files, err := output(command("..", "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
	if err != nil {
		return err
	}
	for file := range strings.SplitSeq(strings.TrimSuffix(files, "\x00"), "\x00") {
		if err := copyFile(filepath.Join("..", file), filepath.Join(repository, file)); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"init"},
		{"add", "--all"},
		{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message", "Release"},
		{"tag", "v" + version},
	} {
		git := command(repository, "git", args...)
		git.Env = append(git.Env, "GIT_CONFIG_GLOBAL="+os.DevNull) // which may sign, or run hooks
		if _, err := output(git); err != nil {
			return err
		}
	}
	return nil
}

// copyFile passes over a file that has been deleted, and a link, which a Go module would not hold either.
func copyFile(from, to string) error {
	info, err := os.Lstat(from)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, content, info.Mode()))
}

// command has the user's environment, without the settings of Gannet's in it.
func command(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "GANNET_") })
	return cmd
}

// output runs a command, and returns its stdout.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout), nil
}

func mustRun(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := output(cmd)
	rig.Check(t, err)
	return stdout
}

var makeDist = sync.OnceValues(func() (string, error) {
	return output(command(repository, "make", "dist", "PLATFORMS=linux/"+runtime.GOARCH))
})

// published returns the path of a file that `make dist` has made, and given a checksum.
func published(t *testing.T, name string) string {
	t.Helper()
	_, err := makeDist()
	rig.Check(t, err)
	dist := filepath.Join(repository, "dist")
	wantIn(t, mustRun(t, command(dist, "sha256sum", "--check", "SHA256SUMS")), name+": OK")
	return filepath.Join(dist, name)
}

func wantIn(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Fatalf("want %q in:\n%s", part, text)
	}
}
