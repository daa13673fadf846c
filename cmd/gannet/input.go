package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/gannetmq/gannet/codec"
)

const inputBytes = 64 << 10

// inputArguments is where pub and request take their payloads from.
type inputArguments struct {
	Message *string `arg:"" optional:"" help:"The payload. Without it, each line of stdin is a message."`
	File    *string `placeholder:"FILE" help:"Send this file as one message; - is all of stdin."`
}

func (a inputArguments) check() error {
	if a.Message != nil && a.File != nil {
		return errors.New("give a message or --file, not both")
	}
	return nil
}

func (a inputArguments) each(use func(payload []byte) error) error {
	switch {
	case a.Message != nil:
		return use([]byte(*a.Message))
	case a.File != nil:
		payload, err := readPayload(*a.File, codec.MaxPayloadBytes)
		if err != nil {
			return err
		}
		return use(payload)
	default:
		return eachLine(os.Stdin, codec.MaxPayloadBytes, use)
	}
}

// eachLine calls use with each line of input as soon as the line is whole,
// without its LF or CRLF. Use only borrows it. An error names its line.
//
// A bufio.Scanner would not do: it takes a lone CR off the last line, passes on
// the part of a line before a read error, and searches a long line again from
// its start after each read.
func eachLine(input io.Reader, maxBytes int, use func(line []byte) error) error {
	reader := bufio.NewReaderSize(input, inputBytes)
	var long []byte
	for number := 1; ; number++ {
		line, err := reader.ReadSlice('\n')
		if err != nil && errors.Is(err, bufio.ErrBufferFull) {
			long, err = readRestOfLine(reader, append(long[:0], line...), maxBytes)
			line = long
		}
		last := err != nil
		switch {
		case !last:
			line = withoutEnding(line)
		case !errors.Is(err, io.EOF):
			return fmt.Errorf("line %d: %w", number, err)
		case len(line) == 0:
			return nil
		}
		if len(line) > maxBytes {
			err = tooLarge(maxBytes)
		} else {
			err = use(line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		if last { // a terminal can be read again after its end
			return nil
		}
	}
}

// readRestOfLine finishes a line that is longer than the reader's buffer.
func readRestOfLine(reader *bufio.Reader, line []byte, maxBytes int) ([]byte, error) {
	for len(line) <= maxBytes+len("\r") {
		part, err := reader.ReadSlice('\n')
		line = append(line, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
	return nil, tooLarge(maxBytes)
}

// withoutEnding is for a line that ends in LF.
func withoutEnding(line []byte) []byte {
	line = line[:len(line)-1]
	if len(line) > 0 && line[len(line)-1] == '\r' {
		return line[:len(line)-1]
	}
	return line
}

// readPayload reads a whole file, or stdin for "-".
func readPayload(path string, maxBytes int) (payload []byte, err error) {
	file := os.Stdin
	if path != "-" {
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
	}
	// A pipe has no size, and shows that it is too large only by being read.
	if info, err := file.Stat(); err == nil && info.Size() > int64(maxBytes) {
		return nil, fmt.Errorf("%s: %w", file.Name(), tooLarge(maxBytes))
	}
	payload, err = io.ReadAll(io.LimitReader(file, int64(maxBytes)+1))
	if len(payload) > maxBytes {
		return nil, fmt.Errorf("%s: %w", file.Name(), tooLarge(maxBytes))
	}
	return payload, err
}

func tooLarge(maxBytes int) error {
	return fmt.Errorf("too large for one message: the limit is %v (%d bytes)", byteSize(maxBytes), maxBytes)
}
