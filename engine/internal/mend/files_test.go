package mend

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// files is the content of a directory, by path.
type files map[string][]byte

func readFiles(t testing.TB, dir string) files {
	all := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path != "reserve" {
			all[path], err = os.ReadFile(filepath.Join(dir, path))
		}
		return err
	}))
	return all
}

func (f files) named(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(path string) bool { return !strings.HasPrefix(path, prefix) })
}

func (f files) clone() files {
	clone := files{}
	for path, content := range f {
		clone[path] = bytes.Clone(content)
	}
	return clone
}

// inventory lists all that can change in a directory.
func inventory(t testing.TB, dir string) (lines []string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			lines = append(lines, fmt.Sprint(path, info.Mode(), info.Size(), info.ModTime()))
		}
		return err
	}))
	return lines
}
