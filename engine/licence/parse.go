package licence

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/internal/textfile"
)

var fieldNames = []string{"namespace", "connections", "expires", "signature"}

// Read parses a file.
func Read(path string) (Licence, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Licence{}, fmt.Errorf("reading a licence: %w", err)
	}
	l, err := Parse(text)
	if err != nil {
		return Licence{}, fmt.Errorf("%s is not a licence: %w", path, err)
	}
	return l, nil
}

// Parse fails only if it cannot tell whose licence the text is. Whatever else is
// wrong is the licence's Flaw.
func Parse(text []byte) (Licence, error) {
	f := fields{}
	flaw := f.read(plainText(text))
	namespace, err := field(f, "namespace", "GROUP/PRODUCT", codec.ParseNamespace)
	if err != nil {
		return Licence{}, err
	}
	connections, badConnections := field(f, "connections", "a number above 0", parseConnections)
	expires, badExpiry := field(f, "expires", "a date such as 2027-12-31", parseDate)
	signature, badSignature := field(f, "signature", "88 characters of base64", parseSignature)
	return Licence{Terms{namespace, connections, expires}, cmp.Or(flaw, badConnections, badExpiry, badSignature), signature}, nil
}

// plainText follows a byte order mark, drops it, and turns CRLF and CR into LF.
func plainText(text []byte) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(textfile.Decode(text)))
}

// fields holds every value that was given for each name.
type fields map[string][]string

// read takes all the lines that are fields, and returns an error for the first that is not.
func (f fields) read(text string) (err error) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		name, value, _ := strings.Cut(line, ":")
		switch name = strings.ToLower(strings.TrimSpace(name)); {
		case strings.TrimSpace(line) == "" || strings.HasPrefix(name, "#"):
		case name == "namespace" && !strings.HasSuffix(line, "\n"):
			// The file was cut here, and what is left may name another namespace.
		case slices.Contains(fieldNames, name):
			f[name] = append(f[name], strings.TrimSpace(value))
		case err == nil:
			err = fmt.Errorf("line %d is none of the fields %s", number, strings.Join(fieldNames, ", "))
		}
	}
	return err
}

func field[T any](f fields, name, form string, parse func(string) (T, error)) (value T, err error) {
	switch values := f[name]; {
	case len(values) == 0 || values[0] == "":
		return value, fmt.Errorf("it has no whole %q line", name+":")
	case len(values) > 1:
		return value, fmt.Errorf("it has %d %q lines; a file holds one licence", len(values), name+":")
	}
	if value, err = parse(f[name][0]); err != nil {
		return value, fmt.Errorf("its %q line does not hold %s", name+":", form)
	}
	return value, nil
}

func parseConnections(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return 0, strconv.ErrRange
	}
	return int(n), nil
}

func parseDate(text string) (time.Time, error) { return time.Parse(time.DateOnly, text) }

func parseSignature(text string) ([]byte, error) {
	signature, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(signature) != ed25519.SignatureSize {
		return nil, errors.New("not a signature")
	}
	return signature, nil
}
