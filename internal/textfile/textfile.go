// Package textfile reads text as the editors of any system save it.
package textfile

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode follows a byte order mark, and drops it. Without one it changes nothing.
func Decode(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // what is invalid is replaced
	return text
}

// ReadPEM refuses a file whose last block is cut short, which the standard library would pass over.
func ReadPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text = Decode(text)
	blocks := 0
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks++
	}
	if blocks == 0 || blocks != bytes.Count(text, []byte("-----BEGIN")) {
		return nil, fmt.Errorf("%s is not a whole PEM file: it is cut short, or in another format such as DER", path)
	}
	return text, nil
}
