package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
	toml "github.com/pelletier/go-toml/v2/unstable" // the stable API does not tell a value's line

	"github.com/gannetmq/gannet/internal/textfile"
)

// configFile is a TOML file of keys without tables. Its zero value stands for no file.
type configFile struct {
	path    string
	text    []byte
	entries []entry
}

// entry is a key and its value, or the values of its list.
type entry struct {
	line   int
	key    string
	isList bool
	values []scalar
}

type scalar struct {
	text   string
	quoted bool
}

// name is the flag that the key stands for.
func (e entry) name() string { return strings.ToLower(strings.ReplaceAll(e.key, "_", "-")) }

func (f configFile) place(line int) string { return fmt.Sprintf("%s:%d", f.path, line) }

func readConfigFile(path string) (configFile, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return configFile{}, fmt.Errorf("reading the configuration: %w", err)
	}
	return parseConfigFile(path, text)
}

func parseConfigFile(path string, text []byte) (configFile, error) {
	f := configFile{path: path, text: textfile.Decode(text)}
	switch {
	case len(bytes.TrimSpace(f.text)) == 0:
		return f, fmt.Errorf("%s is empty", path)
	case bytes.Contains(f.text, []byte{0}):
		return f, fmt.Errorf("%s holds zero bytes: it is half written, or not saved as UTF-8", path)
	}
	var parser toml.Parser
	for parser.Reset(f.text); parser.NextExpression(); {
		e, err := newEntry(&parser)
		if i := slices.IndexFunc(f.entries, func(earlier entry) bool { return earlier.name() == e.name() }); err == nil && i >= 0 {
			err = fmt.Errorf("%s is set already, on line %d", e.key, f.entries[i].line)
		}
		if err != nil {
			return f, fmt.Errorf("%s: %w", f.place(e.line), err)
		}
		f.entries = append(f.entries, e)
	}
	if fault, ok := errors.AsType[*toml.ParserError](parser.Error()); ok {
		return f, f.syntaxError(parser.Shape(parser.Range(fault.Highlight)).Start, fault.Message)
	}
	return f, parser.Error()
}

func (f configFile) syntaxError(at toml.Position, cause string) error {
	if r, width := utf8.DecodeRune(f.text[at.Offset:]); width > 1 { // of which the parser names only the first byte
		cause = fmt.Sprintf("%#U stands where a plain space, quote or letter should", r)
	}
	hint := `a line is key = "text, a size or a duration", key = 123 or key = true`
	switch {
	case strings.Contains(cause, "escape"):
		hint = `put text that has a backslash in single quotes, as in 'a\b'`
	case bytes.Count(f.text, []byte("\r")) > bytes.Count(f.text, []byte("\r\n")):
		hint = "the file has a line that ends in CR alone; save it with LF or CRLF"
	}
	return fmt.Errorf("%s: not TOML: %s; %s", f.place(at.Line), cause, hint)
}

func newEntry(parser *toml.Parser) (e entry, err error) {
	node := parser.Expression()
	var parts []string
	for key := node.Key(); key.Next(); {
		parts, e.line = append(parts, string(key.Node().Data)), parser.Shape(key.Node().Raw).Start.Line
	}
	if e.key = strings.Join(parts, "."); node.Kind != toml.KeyValue {
		return e, fmt.Errorf("[%s] begins a table, and the file has none: its keys are the flags in 'gannet serve --help'", e.key)
	}
	values := []*toml.Node{node.Value()}
	if e.isList = node.Value().Kind == toml.Array; e.isList {
		values = nil
		for item := node.Value().Child(); item != nil; item = item.Next() {
			values = append(values, item)
		}
	}
	for _, value := range values {
		switch value.Kind {
		case toml.Array, toml.InlineTable:
			return e, fmt.Errorf("%s: no setting takes a table, or a list of lists", e.key)
		case toml.Integer:
			e.values = append(e.values, scalar{text: strings.ReplaceAll(string(value.Data), "_", "")})
		default:
			e.values = append(e.values, scalar{string(value.Data), value.Kind == toml.String})
		}
	}
	return e, nil
}

// texts returns an entry's values as they would be given to the setting's flag.
func (f configFile) texts(e entry, s *setting) (texts []string, err error) {
	if e.isList && !s.IsSlice() {
		return nil, errors.New("takes one value, not a list")
	}
	for _, value := range e.values {
		switch isText := s.isPath() || s.Target.Kind() == reflect.String && s.Enum == ""; {
		case isText && !value.quoted:
			return nil, fmt.Errorf("takes text in quotes, not %s", value.text)
		case s.isPath():
			value.text = f.resolve(value.text)
		}
		texts = append(texts, value.text)
	}
	return texts, nil
}

// resolve makes a relative path start at the file's directory.
func (f configFile) resolve(path string) string {
	switch {
	case path == "" || filepath.IsAbs(path):
		return path
	case strings.HasPrefix(path, "~/"):
		return kong.ExpandPath(path)
	}
	return filepath.Join(filepath.Dir(f.path), path)
}

// checkEnding fails if the file has lost the last key of its earlier version. One that
// is cut at the end of a line still parses, and would put limits back to their defaults.
func (f configFile) checkEnding(earlier configFile) error {
	if len(earlier.entries) == 0 {
		return nil
	}
	last := earlier.entries[len(earlier.entries)-1]
	commentedOut := regexp.MustCompile(`(?m)^[ \t]*#[ \t#]*` + regexp.QuoteMeta(last.key) + `[ \t]*=`)
	if slices.ContainsFunc(f.entries, func(e entry) bool { return e.name() == last.name() }) ||
		len(commentedOut.FindAll(f.text, -1)) > len(commentedOut.FindAll(earlier.text, -1)) {
		return nil
	}
	return fmt.Errorf("%s has lost its last key, %s, and may be half written; to drop that setting, put a # before its line", f.path, last.key)
}
