package licence_test

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/licence"
)

var (
	acme    = codec.Namespace{Group: "acme", Product: "trading"}
	lastDay = time.Date(2027, 12, 31, 0, 0, 0, 0, time.UTC)
	terms   = licence.Terms{Namespace: acme, Connections: 500, Expires: lastDay}
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// vendor signs licences, and loads them with its public key.
type vendor struct {
	t                       *testing.T
	publicFile, privateFile string
}

func newVendor(t *testing.T) vendor {
	public, private, err := licence.NewKeys()
	if err != nil {
		t.Fatal(err)
	}
	return vendor{t, write(t, string(public)), write(t, string(private))}
}

func (v vendor) sign(terms licence.Terms) string {
	return string(must(licence.Sign(terms, must(licence.ReadPrivateKey(v.privateFile)))))
}

func (v vendor) load(texts ...string) (licence.Set, error) {
	var paths []string
	for _, text := range texts {
		paths = append(paths, write(v.t, text))
	}
	return licence.Load(v.publicFile, paths)
}

func expect(t *testing.T, set licence.Set, ns codec.Namespace, now time.Time, limit int, cause string) {
	t.Helper()
	got, err := set.Admits(ns, now)
	if got != limit || (err == nil) != (cause == "") || !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("got %d and %v, want %d and %q", got, err, limit, cause)
	}
}

func TestALicenceLimitsItsNamespaceUntilItsLastDayEnds(t *testing.T) {
	v := newVendor(t)
	set, midnight := must(v.load(v.sign(terms))), lastDay.AddDate(0, 0, 1)
	expect(t, set, acme, midnight.Add(-1), 500, "")
	expect(t, set, acme, midnight, 0, "the licence for acme/trading expired at the end of 2027-12-31")
	expect(t, set, codec.Namespace{}, midnight, 0, "")
	expect(t, must(licence.Load("", nil)), acme, midnight, 0, "")
	if before, after := set.Faults(lastDay), set.Faults(midnight); len(before) != 0 || len(after) != 1 {
		t.Errorf("the faults are %v, and then %v", before, after)
	}
}

func TestALicenceSurvivesEditorsAndMail(t *testing.T) {
	v := newVendor(t)
	text := v.sign(terms)
	for _, variant := range []string{
		strings.ReplaceAll(text, "\n", "\r\n"),
		strings.ReplaceAll(text, "\n", "\r"),
		strings.ReplaceAll(text, "\n", " \n\n\t"),
		strings.ReplaceAll(text, "expires: ", "Expires :"),
		strings.TrimSpace(text),
		"\ufeff" + text,
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
	} {
		expect(t, must(v.load(variant)), acme, lastDay, 500, "")
	}
}

func TestABadLicenceRefusesItsNamespace(t *testing.T) {
	v := newVendor(t)
	text := v.sign(terms)
	for bad, cause := range map[string]string{
		newVendor(t).sign(terms):                         "signature does not match",
		strings.Replace(text, ": 500", ": 900", 1):       "signature does not match",
		strings.Replace(text, ": 2027", ": 2099", 1):     "signature does not match",
		strings.Replace(text, ": 500", ": 0", 1):         "a number above 0",
		strings.Replace(text, "2027-12-31", "31/12", 1):  "a date such as",
		strings.Replace(text, "expires", "# expires", 1): `no whole "expires:" line`,
		text + "connections: 900\n":                      `2 "connections:" lines`,
		text + "Regards\n":                               "line 6 is none of",
	} {
		set := must(v.load(bad))
		expect(t, set, acme, lastDay, 0, cause)
		if faults := set.Faults(lastDay); len(faults) != 1 {
			t.Errorf("the faults are %v", faults)
		}
	}
}

func TestAHalfWrittenLicenceNeverLiftsTheLimit(t *testing.T) {
	v := newVendor(t)
	text := v.sign(terms)
	for length := range len(text) - len("\n") {
		if set, err := v.load(text[:length]); err == nil {
			expect(t, set, acme, lastDay, 0, "invalid")
		}
	}
}

func TestARenewalWinsInAnyOrder(t *testing.T) {
	v := newVendor(t)
	renewal := licence.Terms{Namespace: acme, Connections: 20, Expires: lastDay.AddDate(1, 0, 0)}
	forgery := newVendor(t).sign(licence.Terms{Namespace: acme, Connections: 9, Expires: lastDay.AddDate(9, 0, 0)})
	old, renewed := v.sign(terms), v.sign(renewal)
	for _, texts := range [][]string{{old, renewed, forgery}, {forgery, renewed, old}, {renewed, forgery, old}} {
		set := must(v.load(texts...))
		expect(t, set, acme, renewal.Expires, 20, "")
		if faults := set.Faults(renewal.Expires); len(faults) != 1 || !strings.Contains(faults[0].Error(), "invalid") {
			t.Errorf("the faults are %v", faults)
		}
	}
}

func TestLoadNamesWhatItCannotUse(t *testing.T) {
	v := newVendor(t)
	good := write(t, v.sign(terms))
	for cause, paths := range map[string][2]string{
		"no licence key":       {"", good},
		"holds a private key":  {v.privateFile, good},
		"in PEM form":          {good, good},
		"no such file":         {v.publicFile, good + ".gone"},
		`no whole "namespace:`: {v.publicFile, write(t, "")},
		"holds one licence":    {v.publicFile, write(t, v.sign(terms)+v.sign(terms))},
	} {
		if _, err := licence.Load(paths[0], paths[1:]); !strings.Contains(fmt.Sprint(err), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

// No text verifies with terms other than those that were signed.
func FuzzLicence(f *testing.F) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	text := must(licence.Sign(terms, key))
	f.Add(text)
	f.Add(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n\r\n")))
	f.Add([]byte("\xff\xfen\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		l, err := licence.Parse(text)
		if err == nil && l.Verify(key.Public().(ed25519.PublicKey)) == nil && l.Terms != terms {
			t.Fatalf("%+v passes for %+v", l.Terms, terms)
		}
	})
}
