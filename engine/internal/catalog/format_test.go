package catalog

import (
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/gannetmq/gannet/wal"
)

// logged returns a data directory whose catalog has some entries.
func logged(t *testing.T, entries ...string) string {
	dir := t.TempDir()
	must(t, open(t, dir).Close())
	log, err := wal.Open(filepath.Join(dir, dirName), wal.Options{})
	must(t, errors.Join(err, log.Recover(1, nil)))
	for _, entry := range entries {
		_, err := log.Append(term, []byte(entry))
		must(t, err)
	}
	must(t, log.Close())
	return dir
}

// These entries are data format 1, which is on users' disks: they must stay readable.
func TestThePinnedFormatIsRead(t *testing.T) {
	c := open(t, logged(t,
		`{"revision":1,"heir":"root","put":[{"name":"root","admin":true,"certificate":true,"namespaces":[{"group":"g","product":"p"}],`+
			`"read":{"allow":["a"],"deny":["b"]},"write":{"allow":["c"],"deny":["d"]},`+
			`"limits":{"connections":1,"subscriptions":2,"stored_bytes":3},"revision":1,"hash":"h"},{"name":"gone"}]}`,
		`{"revision":2,"remove":"gone","namespaces":[{"group":"g","product":"p","limits":{"connections":4,"subscriptions":5,"stored_bytes":6}}]}`,
		`{"revision":3,"topics":[{"namespace":{"group":"g","product":"p"},"name":"a.>","ttl_ns":7000000000,"overflow":"block",`+
			`"compression":"zstd","eviction":"low","max_deliveries":8,"hold":true},{"name":"gone"}]}`,
		`{"revision":4,"links":[{"namespace":{"group":"g","product":"p"},"name":"n","id":"i","renewal":"r","owner":"root","from":"a.*","to":"b.*","cost":9,`+
			`"remote":"gannet+tls://u:secret@hub","tls":{"ca":"A","cert":"C","key":"K"}},{"name":"gone","from":"a","to":"b"}]}`,
		`{"revision":5,"delete_topic":{"namespace":{"group":"","product":""},"name":"gone"}}`,
		`{"revision":6,"remove_link":{"namespace":{"group":"","product":""},"name":"gone"}}`,
	))
	defer func() { must(t, c.Close()) }()
	got := fmt.Sprint(sortedNames(c), c.OwnerName(""), *c.Account("root").Grant().record, c.Namespaces(), c.revision)
	if want := "[root]root{{root true false true [g/p] {[a] [b]} {[c] [d]} {1 2 3} 1} h} [{g/p {4 5 6} {0 0 0}}] 6"; got != want {
		t.Errorf("got %s", got)
	}
	got = fmt.Sprint(c.whole().Topics, c.whole().Links)
	if want := "[{g/p {a.> 7s block zstd low 8 true 0 <nil>}}] [{{g/p n} i r root {a.* b.* 9 gannet+tls://u:secret@hub {A C K}}}]"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestATopicsPriorityAndQoSAreRead(t *testing.T) {
	c := open(t, logged(t, `{"revision":1,"topics":[{"name":"a","priority":9,"qos":0}]}`))
	defer func() { must(t, c.Close()) }()
	topic, err := c.Topic(Key{Name: "a"})
	must(t, err)
	if topic.Priority != 9 || topic.QoS == nil || *topic.QoS != 0 {
		t.Errorf("got %+v", topic)
	}
}

func TestAnEntryThatNoRequestLeadsToIsDamage(t *testing.T) {
	for _, entry := range []string{
		`{"revision":1,"topics":[{"name":"a..b"}]}`,
		`{"revision":1,"topics":[{"name":"a","overflow":"spill"}]}`,
		`{"revision":1,"topics":[{"name":"a","qos":4}]}`,
		`{"revision":1,"links":[{"name":"n","from":"a","to":"b.*"}]}`,
	} {
		if _, err := Open(logged(t, entry), slog.New(slog.DiscardHandler)); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: got %v", entry, err)
		}
	}
}
