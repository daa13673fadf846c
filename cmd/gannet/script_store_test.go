package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

func (s script) eventually(pattern string, args []string) {
	wanted, deadline := regexp.MustCompile("(?m)"+pattern), time.Now().Add(patience)
	for range time.Tick(10 * time.Millisecond) {
		s.Check(s.Exec("gannet", args...))
		if wanted.MatchString(s.ReadFile("stdout")) {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%q never appeared in:\n%s", pattern, s.ReadFile("stdout"))
		}
	}
}

func (s script) capture(variable string, args []string) {
	match := regexp.MustCompile("(?m)" + args[0]).FindStringSubmatch(s.ReadFile("stdout") + s.ReadFile("stderr"))
	if match == nil {
		s.Fatalf("no match for %q", args[0])
	}
	s.Setenv(variable, match[1])
}

// holding returns the contents of the files under dir that hold text, by path.
func (s script) holding(dir, text string) map[string][]byte {
	files := map[string][]byte{}
	s.Check(filepath.WalkDir(s.MkAbs(dir), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(text)) {
			files[path] = content
		}
		return err
	}))
	return files
}

func (s script) damage(dir string, args []string) {
	files := s.holding(dir, args[0])
	if len(files) == 0 {
		s.Fatalf("no file in %s holds %q", dir, args[0])
	}
	for path, content := range files {
		content[bytes.Index(content, []byte(args[0]))] ^= 1
		s.Check(os.WriteFile(path, content, 0o600))
	}
}

func (s script) absent(dir string, args []string) {
	for path := range s.holding(dir, args[0]) {
		s.Fatalf("%s holds %q", path, args[0])
	}
}
