package main

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"
)

// complaint is an error that reads on from a setting's name.
type complaint string

func (c complaint) Error() string { return string(c) }

const (
	errEmpty    complaint = "is empty; give a value, or leave it out"
	errNegative complaint = "must be 0 or more"
	// errNotPositive refuses a limit of 0, which the engine would take for its
	// default and a user might mean as "no limit".
	errNotPositive complaint = "must be more than 0"
)

// rank orders the sources of a setting, weakest first.
type rank int

const (
	fromDefault rank = iota
	fromFile
	fromVariable
	fromFlag
)

// source is where a value was given.
type source struct {
	rank rank
	// place is a flag, a variable, or a file and a line.
	place string
}

// label names a setting in an error, as it was given.
func (s source) label(name string) string {
	if s.rank == fromFile {
		return s.place + ": " + name
	}
	return s.place
}

// setting is one of serve's flags, with the source of its value.
type setting struct {
	*kong.Flag
	source
}

// faultOf says which settings a fault is of, and where they were given.
func faultOf(fault error, settings ...*setting) error {
	var labels []string
	for _, one := range settings {
		labels = append(labels, one.label(one.Name))
	}
	if _, readsOn := errors.AsType[complaint](fault); readsOn {
		return fmt.Errorf("%s %w", strings.Join(labels, " and "), fault)
	}
	return fmt.Errorf("%s: %w", strings.Join(labels, " and "), fault)
}

const variablePrefix = "GANNET_"

func (s *setting) variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(s.Name, "-", "_"))
}

func (s *setting) isPath() bool { return s.PlaceHolder == "FILE" || s.PlaceHolder == "DIR" }

// offer reads a value as the flag would, and takes it unless a stronger source has given one.
func (s *setting) offer(from source, texts []string) error {
	value := reflect.New(s.Target.Type()).Elem()
	for _, text := range texts {
		if err := s.decode(text, value); err != nil {
			return fmt.Errorf("%s: %w", from.label(s.Name), err)
		}
	}
	if from.rank > s.rank {
		s.Target.Set(value)
		s.source = from
	}
	return nil
}

func (s *setting) decode(text string, into reflect.Value) error {
	if !s.isPath() {
		text = strings.TrimSpace(text)
	}
	if s.Enum != "" {
		if !s.EnumMap()[strings.ToLower(text)] {
			return fmt.Errorf("%q is none of %s", text, strings.Join(s.EnumSlice(), ", "))
		}
		text = strings.ToLower(text)
	}
	// Kong wraps an error in the flag's name.
	return errors.Unwrap(s.Parse(kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: text}), into))
}

// texts spells the value, or each of a list's, in a form that offer reads.
func (s *setting) texts() []string {
	value := reflect.Indirect(s.Target)
	if !value.IsValid() {
		return nil
	}
	switch value := value.Interface().(type) {
	case []string:
		return value
	case byteSize:
		return []string{value.exact()}
	default:
		return []string{fmt.Sprint(value)}
	}
}

// distance counts the bytes to add, remove or replace to make a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
