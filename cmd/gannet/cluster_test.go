package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

func TestANodesAddressesGetTheirUsualPorts(t *testing.T) {
	want := engine.ClusterConfig{
		Listen: "127.0.0.1:7422", Advertise: "localhost:7422", ClientAdvertise: "a.example:7000",
		Join: []string{"127.0.0.2:7422", "[::1]:7422", "[::1]:9"}, Topology: codec.Partitioned, Partitions: 3,
	}
	check := func(s *settings, err error) {
		t.Helper()
		if got := must(s, err).config().Cluster; !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v", got)
		}
	}
	check(loadSettings(strings.Fields(
		"--listen 127.0.0.1:7000 --cluster 127.0.0.1 --advertise localhost --client-advertise a.example --join 127.0.0.2,::1 --join [::1]:9 --topology partitioned --partitions 3")))
	check(loadText(t, `listen = "127.0.0.1:7000"
		cluster = "127.0.0.1"
		advertise = "localhost"
		client-advertise = "a.example"
		join = ["127.0.0.2", "[::1]", "[::1]:9"]
		topology = "Partitioned"
		partitions = 3`))
}

func TestAMistakeInANodesSettingsIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`cluster = "7422"`:                              `:1: cluster must be HOST or HOST:PORT`,
		`cluster = "gannet://u:hush@a"`:                 `:1: cluster must be HOST or HOST:PORT`,
		`cluster = "192.0.2.1"`:                         `'gannet cluster certs DIR'`,
		`join = "127.0.0.1"`:                            `:1: join: `,
		`topology = "ring"`:                             `one of partition-replica, replicated, partitioned`,
		"cluster = '127.0.0.1'\npartitions = 0":         `:2: partitions must be more than 0`,
		"cluster = '127.0.0.1'\npartitions = 65":        `must be 1 to 64`,
		"cluster = '127.0.0.1'\ntransient = true":       `cannot be transient`,
		"cluster = '127.0.0.1'\ncluster-certs = 'none'": `node.pem`,
	} {
		if _, err := loadText(t, text); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestANodesCertificatesArePrivateAndTheirEndIsForeseen(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "certs")
	if err := (&clusterCertsCommand{dir}).Run(); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{".", engine.ClusterKeyFile} {
		if mode := must(os.Stat(filepath.Join(dir, name))).Mode(); mode.Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, mode)
		}
	}
	s := must(loadSettings([]string{"--cluster=127.0.0.1", "--cluster-certs=" + dir}))
	if now := time.Now(); s.Cluster.checkExpiry(now) != nil || s.Cluster.checkExpiry(now.AddDate(certificateYears, 0, -7)) == nil {
		t.Error("the warning does not come shortly before the end, or not only then")
	}
}

func TestStatusShowsWhatEachNodeHolds(t *testing.T) {
	var out strings.Builder
	writeCluster(&out, codec.ClusterInfo{
		ID: "9f2c", Self: 2,
		Nodes:   []codec.NodeInfo{{ID: 1, Address: "a:7422", ClientAddress: "a:7420", State: codec.NodeUp}, {ID: 2, Address: "b:7422", ClientAddress: "b:7420", State: codec.NodeJoining}},
		Catalog: codec.GroupInfo{Copies: []codec.CopyInfo{{Node: 1}, {Node: 2}}},
		Partitions: []codec.GroupInfo{{
			Leader: 1, Term: 4, Messages: 3, Bytes: 2048, Copies: []codec.CopyInfo{{Node: 1, Role: codec.RoleLeader}, {Node: 2, Role: codec.RoleLearner, Lag: 70}},
		}},
	})
	want := `cluster 9f2c, partition-replica, as node 2 sees it

NODE  STATE    ADDRESS  CLIENTS AT  LEADS  COPIES  LAG
1     up       a:7422   a:7420      1      1       0
2     joining  b:7422   b:7420      0      1       70

PARTITION  LEADER  TERM  MESSAGES  SIZE  COPIES ON
catalog    none    -     -         -     1, 2
0          1       4     3         2KiB  1, 2 (learner, lag 70)
`
	if out.String() != want {
		t.Errorf("got\n%s", &out)
	}
}
