package cluster_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// single returns the settings of a single broker on the same directory.
func single(config engine.Config) engine.Config {
	config.Cluster = engine.ClusterConfig{}
	return config
}

// use runs a single broker for a moment.
func use(t *testing.T, config engine.Config, f func(*engine.Broker)) {
	t.Helper()
	b, err := engine.Start(single(config))
	rig.Check(t, err)
	defer func() { rig.Check(t, b.Close()) }()
	f(b)
}

func addRoot(t *testing.T, b *engine.Broker) {
	t.Helper()
	rig.Check(t, b.Accounts().AddUser(rig.Context(t), codec.User{Name: "root", Read: codec.AllowAll(), Write: codec.AllowAll()}, password))
}

func TestASingleBrokerBecomesAClusterWithAllItHas(t *testing.T) {
	t.Parallel()
	rig.OwnTransport(t)
	ctx, config := rig.Context(t), settings(t)
	use(t, config, func(b *engine.Broker) {
		addRoot(t, b)
		c := connect(t, "root", b.Addr())
		rig.Check(t, c.CreateTopic(ctx, client.Topic{Name: "t", Priority: 3}))
		_, err := c.AddLink(ctx, client.Link{From: "a", To: "b"})
		rig.Check(t, err)
		store(t, c, 0, 100)
		rig.Check(t, c.Close())
	})
	cluster := rig.NewCluster(t, 3, config)
	cluster.Stop(0)

	_, err := rig.TryConnect(t, cluster.Addr(2))
	wantError(t, err, codec.CodeLogin)
	c := connect(t, "root", cluster.Addr(2))
	if topic, err := c.Topic(ctx, "t"); err != nil || topic.Priority != 3 {
		t.Errorf("the topic is %+v, %v", topic, err)
	}
	wantCrossing(t, c, "a", "b")
	wantStored(t, c, 100)

	wantRefusal(t, single(config), "data directory of a cluster's node")
	_, err = engine.OpenAccounts(config.Store.Dir)
	wantText(t, err, "ask a node that runs")
}

func TestAFoundingGoesOnAfterACrash(t *testing.T) {
	t.Parallel()
	rig.OwnTransport(t)
	config := settings(t)
	use(t, config, func(b *engine.Broker) {
		addRoot(t, b)
		c := connect(t, "root", b.Addr())
		store(t, c, 0, 20)
		rig.Check(t, c.Close())
	})
	intent := `{"cluster":"C","node":1,"partitions":2,"peers":{"1":"127.0.0.1:1"},"founding":"partitioned"}`
	rig.Check(t, os.WriteFile(filepath.Join(config.Store.Dir, "node"), []byte(intent), 0o600))
	site := rig.NewSite(t, config)
	if info, err := site.Cluster(rig.Context(t)); err != nil || info.ID != "C" || len(info.Partitions) != 2 || info.Topology != codec.Partitioned {
		t.Errorf("got %+v, %v", info, err)
	}
	wantStored(t, connect(t, "root", site.Addr()), 20)
}

func TestAFoundingThatFailsLeavesASingleBroker(t *testing.T) {
	t.Parallel()
	rig.OwnTransport(t)
	config := settings(t)
	withoutKey := config
	config.Store.KeyFile = keyFile(t)
	use(t, config, func(b *engine.Broker) {
		c := connect(t, "", b.Addr())
		store(t, c, 0, 20)
		rig.Check(t, c.Close())
	})
	wantRefusal(t, withoutKey, "key")
	wantStored(t, connect(t, "", rig.NewSite(t, single(config)).Addr()), 20)
}

func keyFile(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "key")
	rig.Check(t, os.WriteFile(path, []byte(strings.Repeat("ab", 32)), 0o600))
	return path
}

func TestWhoCannotJoinIsToldWhyAndLeavesNoTrace(t *testing.T) {
	cluster := newCluster(t, 1, codec.PartitionReplica)
	through := cluster.Nodes[0].ClusterAddr()

	withUsers, withMessages, withKey := settings(t, through), settings(t, through), settings(t, through)
	use(t, withUsers, func(b *engine.Broker) { addRoot(t, b) })
	wantRefusal(t, withUsers, "users, topics or links of its own")
	use(t, withMessages, func(b *engine.Broker) {
		c := connect(t, "", b.Addr())
		store(t, c, 0, 1)
		rig.Check(t, c.Close())
	})
	wantRefusal(t, withMessages, "a single broker's 1 messages")
	use(t, withMessages, func(*engine.Broker) {})
	withKey.Store.KeyFile = keyFile(t)
	wantRefusal(t, withKey, "the same key file")

	other, foreign := rig.NewSite(t, settings(t)), settings(t, through)
	foreign.Store.Dir = other.Config.Store.Dir
	wantRefusal(t, foreign, "in use by another process")
	other.Stop()
	wantRefusal(t, foreign, "belongs to the cluster")

	if info := cluster.Info(0); len(info.Nodes) != 1 {
		t.Errorf("the nodes are %+v", info.Nodes)
	}
	unused := settings(t, through)
	use(t, unused, func(*engine.Broker) {})
	rig.NewSite(t, unused)
}

func TestAllNodesCanHaveTheSameList(t *testing.T) {
	t.Parallel()
	list := []string{freeAddress(t), freeAddress(t), freeAddress(t)}
	var started []func() *engine.Broker
	for i := range list {
		config := settings(t, list...)
		config.Cluster.Listen = list[len(list)-1-i]
		await, _ := startAside(t, config)
		started = append(started, await)
	}
	for _, await := range started {
		rig.Until(t, "they are one cluster", func() bool {
			info, err := await().Cluster(rig.Context(t))
			return err == nil && rig.Unsettled(info, 3) == "" && info.Nodes[0].Address == list[0]
		})
	}
}

func TestAWipedFounderRejoins(t *testing.T) {
	cluster := newCluster(t, 3, codec.PartitionReplica)
	store(t, connect(t, "", cluster.Addr(1)), 0, 50)
	before := cluster.Info(0)
	cluster.Stop(0)
	cluster.Nodes[0].Wipe(nil)
	cluster.Start(0)
	if after := cluster.Info(0); after.ID != before.ID || after.Self != before.Self || len(after.Nodes) != 3 {
		t.Fatalf("it was %+v, and is %+v", before, after)
	}
	cluster.Settle()
	cluster.Stop(1)
	wantStored(t, connect(t, "", cluster.Addr(0)), 50)
}

func TestANodeStartsThoughItsFounderHasFoundedASecondCluster(t *testing.T) {
	cluster := newCluster(t, 2, codec.Replicated)
	before, second := cluster.Info(1), rig.NewSite(t, settings(t))
	second.Stop()
	cluster.Stop(1)
	cluster.Stop(0)
	cluster.Nodes[0].Config.Store.Dir = second.Config.Store.Dir
	cluster.Start(0)
	warns := watchLog(&cluster.Nodes[1].Config, "is in another cluster")
	cluster.Start(1)
	if after := cluster.Info(1); after.ID != before.ID || !warns() {
		t.Errorf("it is in the cluster %s, and has warned: %t", after.ID, warns())
	}
}

func TestAWipedNodeAndOneThatLagsWaitForTheThird(t *testing.T) {
	const a, b, c = 0, 1, 2
	cluster := newCluster(t, 3, codec.Replicated)
	cluster.Stop(c)
	ctx, conn := rig.Context(t), connect(t, "", cluster.Addr(a))
	store(t, conn, 0, 50)
	rig.Check(t, errors.Join(conn.CreateTopic(ctx, client.Topic{Name: "t"}), conn.Close()))
	cluster.Stop(a)
	cluster.Stop(b)
	cluster.Start(c)
	cluster.Wipe(b)

	config := cluster.Nodes[b].Config
	config.Listen = anyPort
	waits := watchLog(&config, "waiting to join")
	await, hasStarted := startAside(t, config)
	conn = connect(t, "", cluster.Addr(c))
	wantError(t, conn.CreateTopic(ctx, client.Topic{Name: "u"}), codec.CodeNoMajority)
	rig.Until(t, "the wiped node says that it waits", waits)
	if info := cluster.Info(c); hasStarted() || info.Catalog.Leader != 0 || info.Partitions[0].Leader != 0 {
		t.Fatalf("they have gone on without the third: %+v", info)
	}
	cluster.Start(a)
	conn = connect(t, "", await().Addr())
	_, err := conn.Topic(ctx, "t")
	rig.Check(t, err)
	wantStored(t, conn, 50)
}

func TestADamagedCatalogIsSetAsideAndRebuilt(t *testing.T) {
	cluster := newCluster(t, 3, codec.Partitioned)
	addRoot(t, cluster.Nodes[0].Broker)
	store(t, connect(t, "root", cluster.Addr(0)), 0, 50)
	cluster.Stop(2)
	dir := cluster.Nodes[2].Config.Store.Dir
	rig.Check(t, os.Remove(filepath.Join(dir, "roster", "checkpoint")))
	isSetAside := watchLog(&cluster.Nodes[2].Config, "it is set aside")
	cluster.Start(2)
	_, err := rig.TryConnect(t, cluster.Addr(2))
	wantError(t, err, codec.CodeLogin)
	wantStored(t, connect(t, "root", cluster.Addr(2)), 50) // of which it has the only copy of some
	if !isSetAside() {
		t.Error("it has not said what became of the damaged files")
	}
	cluster.Settle()

	cluster.Stop(2)
	rig.Check(t, os.Remove(filepath.Join(dir, "node")))
	config := settings(t)
	config.Store.Dir = dir
	wantRefusal(t, config, "does not say which node this is")
}

func TestANodeCanMove(t *testing.T) {
	cluster := newCluster(t, 2, codec.Replicated) // in which nothing can be recorded without it
	cluster.Stop(1)
	site := cluster.Nodes[1]
	site.Config.Listen, site.Config.Cluster.Listen, site.Config.Cluster.Join = freeAddress(t), freeAddress(t), nil
	cluster.Start(1)
	rig.Until(t, "the other knows where it is", func() bool {
		n := cluster.Info(0).Nodes[1]
		return n.Address == site.ClusterAddr() && n.ClientAddress == site.Addr() && n.State == codec.NodeUp
	})
}

// certDir returns a directory with a certificate from one authority, and the certificate of one to trust.
func certDir(t *testing.T, issuer, trusted *rig.Authority) string {
	dir := t.TempDir()
	cert, key := issuer.Issue("a name that is no host's")
	for name, source := range map[string]string{engine.ClusterCAFile: trusted.File, engine.ClusterCertFile: cert, engine.ClusterKeyFile: key} {
		rig.Check(t, os.Symlink(source, filepath.Join(dir, name)))
	}
	return dir
}

func TestOnlyACertificateOfTheClustersAuthorityGetsIn(t *testing.T) {
	t.Parallel()
	rig.OwnTransport(t)
	ours, theirs, config := rig.NewAuthority(t), rig.NewAuthority(t), settings(t)
	config.Cluster.CertDir = certDir(t, ours, ours)
	cluster := rig.NewCluster(t, 2, config)
	store(t, connect(t, "", cluster.Addr(0)), 0, 20)
	wantStored(t, connect(t, "", cluster.Addr(1)), 20)

	for dir, cause := range map[string]string{"": "a node with certificates", certDir(t, theirs, theirs): "unknown authority"} {
		stranger := settings(t, cluster.Nodes[0].ClusterAddr())
		stranger.Cluster.CertDir = dir
		waits := watchLog(&stranger, cause)
		_, hasStarted := startAside(t, stranger)
		if rig.Until(t, "the stranger says that it waits", func() bool { return waits() || hasStarted() }); hasStarted() {
			t.Error("the stranger has stopped waiting")
		}
	}
	config.Cluster.CertDir = certDir(t, theirs, ours)
	wantText(t, config.Check(), "other nodes would refuse")
}

func TestSettingsThatCannotWorkAreRefused(t *testing.T) {
	for text, c := range map[string]engine.ClusterConfig{
		"no address on which to listen": {Join: []string{"localhost:7422"}},
		"has 1 partition":               {Listen: anyPort, Topology: codec.Replicated, Partitions: 2},
		"1 to 64":                       {Listen: anyPort, Partitions: 65},
		"nodes on :0: not a loopback":   {Listen: ":0"},
		`"node.invalid:1": not a loop`:  {Listen: anyPort, Join: []string{"node.invalid:1"}},
		"which address to advertise":    {Listen: ":0", CertDir: "certs"},
		"a host, and a port":            {Listen: anyPort, Advertise: "0.0.0.0:1"},
		"missing port":                  {Listen: anyPort, Join: []string{"localhost"}},
		"node.pem":                      {Listen: anyPort, CertDir: t.TempDir()},
	} {
		wantText(t, engine.Config{Cluster: c, Store: engine.StoreConfig{Dir: t.TempDir()}}.Check(), text)
	}
	wantText(t, engine.Config{Cluster: engine.ClusterConfig{Listen: anyPort}, Store: engine.StoreConfig{Transient: true}}.Check(), "cannot be transient")
}

func TestACopyOfANodesDirectoryDoesNotStartBesideIt(t *testing.T) {
	cluster, twin := newCluster(t, 2, codec.Replicated), settings(t)
	cluster.Stop(1)
	rig.Check(t, os.CopyFS(twin.Store.Dir, os.DirFS(cluster.Nodes[1].Config.Store.Dir)))
	cluster.Start(1)
	wantRefusal(t, twin, "belongs to node 2, which runs at "+cluster.Nodes[1].ClusterAddr())
}
