package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
)

func sortedNames(c *Catalog) []string { return slices.Sorted(slices.Values(c.Names())) }

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t rapid.TB, dir string) *Catalog {
	t.Helper()
	c, err := Open(dir, slog.New(slog.DiscardHandler))
	must(t, err)
	return c
}

// model is the users in a map, and the name of the first.
type model struct {
	users map[string]codec.User
	heir  string
}

func (m *model) isLastAdmin(name string) bool {
	for _, u := range m.users {
		if u.Admin != (u.Name == name) {
			return false
		}
	}
	return true
}

func TestTheCatalogAgreesWithAMapThroughRestartsAndCompactions(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		must(t, err)
		c, m := open(t, dir), model{users: map[string]codec.User{}}
		defer func() { must(t, c.Close()) }()
		draw := func(t *rapid.T) codec.User {
			return cloned(codec.User{
				Name: rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"), Admin: rapid.Bool().Draw(t, "admin"),
				Namespaces: []codec.Namespace{{}}, Read: codec.Rules{Deny: []string{fmt.Sprint(rapid.Uint8().Draw(t, "rule"))}},
			})
		}
		expect := func(err error, succeeds bool) bool {
			if (err == nil) != succeeds {
				t.Fatalf("got %v", err)
			}
			return succeeds
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				u := draw(t)
				if _, exists := m.users[u.Name]; expect(c.Make(AddUser(u, "hash")), !exists) {
					u.Admin = u.Admin || len(m.users) == 0
					m.users[u.Name], m.heir = u, cmp.Or(m.heir, u.Name)
				}
			},
			"set": func(t *rapid.T) {
				u := draw(t)
				if _, exists := m.users[u.Name]; expect(c.Make(SetUser(u, "")), exists && (u.Admin || !m.isLastAdmin(u.Name))) {
					m.users[u.Name] = u
				}
			},
			"remove": func(t *rapid.T) {
				name := draw(t).Name
				if _, exists := m.users[name]; expect(c.Make(RemoveUser(name)), exists && !m.isLastAdmin(name)) {
					delete(m.users, name)
				}
			},
			"compact":          func(t *rapid.T) { must(t, c.journal.compact(c.whole())) },
			"begin to compact": func(t *rapid.T) { must(t, c.journal.log.Roll()) },
			"restart": func(t *rapid.T) {
				must(t, c.Close())
				damage, err := Check(dir)
				must(t, errors.Join(append(damage, err)...))
				c = open(t, dir)
			},
			"": func(t *rapid.T) {
				got := map[string]codec.User{}
				for _, name := range sortedNames(c) {
					if info := c.Account(name).Info(); info.HasPassword {
						info.Revision = 0
						got[name] = info.User
					}
				}
				anonymous := c.Account(codec.Anonymous) != nil
				if !reflect.DeepEqual(got, m.users) || nameOf(c.inherited("")) != cmp.Or(m.heir, codec.Anonymous) || anonymous != (len(got) == 0) {
					t.Fatalf("got %v with the heir %s, want %v", got, nameOf(c.inherited("")), m)
				}
			},
		})
	})
}

func segmentsOf(t *testing.T, dir string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, dirName, "0*"))
	must(t, err)
	return paths
}

func TestTheLogStaysNearTheSizeOfTheState(t *testing.T) {
	dir := t.TempDir()
	c, u := open(t, dir), codec.User{Name: "u", Admin: true}
	for n := range 1000 {
		u.Read.Allow = append(u.Read.Allow, fmt.Sprint("some.subject.", n))
	}
	must(t, c.Make(AddUser(u, "hash")))
	must(t, c.Make(SetNamespace(codec.Namespace{Group: "g"}, codec.Limits{Connections: 3})))
	for range 100 { // 2 MB
		must(t, c.Make(SetUser(u, "")))
	}
	must(t, c.Close())
	paths := segmentsOf(t, dir)
	info, err := os.Stat(paths[0])
	must(t, err)
	c = open(t, dir)
	defer func() { must(t, c.Close()) }()
	if rules := len(c.Account("u").Info().Read.Allow); len(paths) != 1 || info.Size() > 2*slackBytes || rules != 1000 || c.Namespaces()[0].Limits.Connections != 3 {
		t.Errorf("%v begins with %d bytes, and holds %d rules and %v", paths, info.Size(), rules, c.Namespaces())
	}
}

func TestDamageIsNeverPassedOver(t *testing.T) {
	dir := t.TempDir()
	c := open(t, dir)
	must(t, c.Make(AddUser(codec.User{Name: "u"}, "hash")))
	must(t, c.Make(SetUser(codec.User{Name: "u", Admin: true, Read: codec.Rules{Deny: []string{"secret"}}}, "")))
	path := segmentsOf(t, dir)[0]
	whole, err := os.ReadFile(path) // as a kill would leave it
	must(t, err)
	seal, err := os.ReadFile(filepath.Join(dir, dirName, "seal"))
	must(t, errors.Join(err, c.Close(), os.WriteFile(filepath.Join(dir, dirName, "seal"), seal, 0o600)))
	for at := range whole {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1
		for _, content := range [][]byte{flipped, whole[:at]} {
			must(t, os.WriteFile(path, content, 0o600))
			_, err := Open(dir, slog.New(slog.DiscardHandler))
			if damage, _ := Check(dir); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), path) || len(damage) == 0 {
				t.Fatalf("at offset %d of %d bytes: %v, and the check says %v", at, len(content), err, damage)
			}
		}
	}
}
