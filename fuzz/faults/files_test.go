//go:build system

package faults

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Check(t, err)
	return content
}

// numberedFiles lists the files of "log", "side" or "index", oldest first, as paths inside dir.
func numberedFiles(t *testing.T, dir, kind string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(dir), kind+"/"+strings.Repeat("[0-9]", 20))
	rig.Check(t, err)
	return names
}

// copyStore copies the data directory of a broker that has ended.
func copyStore(t *testing.T, dir string) string {
	t.Helper()
	twin := filepath.Join(t.TempDir(), "data")
	rig.Check(t, os.CopyFS(twin, os.DirFS(dir)))
	rig.Check(t, os.Chmod(twin, 0o700))
	return twin
}

// diskUsage adds up the sizes of the files, which may come and go meanwhile.
func diskUsage(t *testing.T, dir string) (bytes int64) {
	t.Helper()
	rig.Check(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes += info.Size()
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return bytes
}

// inventory has a line for each file and directory, which changes if that does.
func inventory(t *testing.T, dir string) (lines []string) {
	t.Helper()
	rig.Check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		line := fmt.Sprint(path, " ", info.Mode())
		if !info.IsDir() {
			line += fmt.Sprintf(" %v %x", info.ModTime(), sha256.Sum256(readFile(t, path)))
		}
		lines = append(lines, line)
		return nil
	}))
	return lines
}

func checkUnchanged(t *testing.T, dir string, before []string) {
	t.Helper()
	if after := inventory(t, dir); !slices.Equal(before, after) {
		t.Fatalf("the directory has changed from\n%s\nto\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
	}
}

// checkRefuses checks that a command fails, says each of some words, and leaves dir as it was.
func checkRefuses(t *testing.T, dir string, args []string, words ...string) (printed string) {
	t.Helper()
	before := inventory(t, dir)
	p := start(t, args...)
	if p.comesUp() || p.awaitExit() == 0 {
		t.Fatalf("gannet %v did not fail", args)
	}
	printed = string(p.stdout.bytes()) + p.log()
	for _, word := range words {
		if !strings.Contains(printed, word) {
			t.Fatalf("gannet %v does not say %q:\n%s", args, word, printed)
		}
	}
	checkUnchanged(t, dir, before)
	return printed
}
