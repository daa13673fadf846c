package main

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"
)

func (s script) lines(file string, args []string) {
	var text []byte
	for i := range s.number(args[0]) {
		number := strconv.Itoa(i)
		text = append(text, bytes.Repeat([]byte{'.'}, s.number(args[1])-len(number))...)
		text = append(text, number+"\n"...)
	}
	s.Check(os.WriteFile(s.MkAbs(file), text, 0o600))
}

func (s script) appears(file string, _ []string) {
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if _, err := os.Stat(s.MkAbs(file)); err == nil || time.Now().After(deadline) {
			s.Check(err)
			return
		}
	}
}

func (s script) bytes(file string, args []string) {
	text, err := strconv.Unquote(args[0])
	s.Check(err)
	s.Check(os.WriteFile(s.MkAbs(file), []byte(text), 0o600))
}

func (s script) join(file string, parts []string) {
	var text []byte
	for _, part := range parts {
		text = append(text, s.ReadFile(part)...)
	}
	s.Check(os.WriteFile(s.MkAbs(file), text, 0o600))
}

func (s script) halve(file string, _ []string) {
	s.Check(os.Truncate(s.MkAbs(file), int64(len(s.ReadFile(file))/2)))
}

func (s script) windows(file string, args []string) {
	s.Check(os.WriteFile(s.MkAbs(file), []byte("\ufeff"+strings.ReplaceAll(s.ReadFile(args[0]), "\n", "\r\n")), 0o600))
}
