// Package licence signs, reads and verifies licences. A licence gives one
// namespace a connection limit and a last day, and is a text file:
//
//	# Gannet licence
//	namespace: acme/trading
//	connections: 500
//	expires: 2027-12-31
//	signature: 88 characters of base64
//
// The signature is Ed25519 over the first four lines as Sign writes them, so it
// outlasts whatever mail and editors do to line endings, spacing and encoding.
package licence

import (
	"cmp"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Terms is what a licence grants.
type Terms struct {
	Namespace   codec.Namespace
	Connections int
	// Expires is the last day on which it is valid. Only its date counts, and the
	// day ends at midnight UTC.
	Expires time.Time
}

// Expired reports whether the last day is over.
func (t Terms) Expired(now time.Time) bool {
	year, month, day := t.Expires.Date()
	return !now.Before(time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC))
}

// signedText begins with a title, so that nothing else that the key signs is a licence.
func (t Terms) signedText() []byte {
	return fmt.Appendf(nil, "# Gannet licence\nnamespace: %v\nconnections: %d\nexpires: %s\n", t.Namespace, t.Connections, t.Expires.Format(time.DateOnly))
}

// Sign returns the text of a licence file.
func Sign(terms Terms, key ed25519.PrivateKey) ([]byte, error) {
	if err := codec.CheckRange("the connection limit", terms.Connections, 1, math.MaxInt32); err != nil {
		return nil, err
	}
	text := terms.signedText()
	text = fmt.Appendf(text, "signature: %s\n", base64.StdEncoding.EncodeToString(ed25519.Sign(key, text)))
	written, err := Parse(text)
	if err != nil || written.Namespace != terms.Namespace {
		return nil, fmt.Errorf("a licence cannot hold the namespace %q", terms.Namespace)
	}
	if written.Flaw != nil {
		return nil, written.Flaw
	}
	return text, nil
}

// Licence is what a file says. Until Verify has passed, it is only a claim.
type Licence struct {
	Terms
	// Flaw says what is missing or unreadable, if anything. Only the namespace is certain then.
	Flaw      error
	signature []byte
}

// Verify returns nil if the licence is whole, and was signed as it is by the owner of key.
func (l Licence) Verify(key ed25519.PublicKey) error {
	if l.Flaw == nil && ed25519.Verify(key, l.signedText(), l.signature) {
		return nil
	}
	return cmp.Or(l.Flaw, errors.New("its signature does not match: it was changed, or signed with another key"))
}
