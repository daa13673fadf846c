package cluster_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestMain(m *testing.M) {
	// These tests spend most of their time on timers and fsyncs, so they need not have a core each.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) // gnet starts a goroutine pool when it is imported
}

const (
	anyPort  = "127.0.0.1:0"
	password = "a long password"
	// subjects is enough for each partition to have some.
	subjects = 16
)

// settings returns those of a small node that founds a cluster, or joins one.
func settings(t *testing.T, join ...string) engine.Config {
	config := engine.Config{Listen: anyPort, Loops: 1, Cluster: engine.ClusterConfig{Listen: anyPort, Join: join, Partitions: 3}}
	config.Store = engine.StoreConfig{Dir: t.TempDir(), LimitBytes: 64 << 20}
	if testing.Verbose() {
		config.Logger = slog.New(slog.NewTextHandler(os.Stderr, nil))
	}
	return config
}

func newCluster(t *testing.T, nodes int, topology codec.Topology) *rig.Cluster {
	t.Helper()
	t.Parallel()
	rig.OwnTransport(t)
	config := settings(t)
	if config.Cluster.Topology = topology; topology == codec.Replicated {
		config.Cluster.Partitions = 0
	}
	return rig.NewCluster(t, nodes, config)
}

// connect returns a client that stays on one node. Its login is "" or a user.
func connect(t *testing.T, login, address string) *client.Conn {
	t.Helper()
	return rig.Connect(t, urlOf(login, address), client.NoDiscovery(), client.NoReconnect())
}

func urlOf(login, address string) string {
	if login == "" {
		return address
	}
	return fmt.Sprintf("gannet://%s:%s@%s", login, strings.ReplaceAll(password, " ", "%20"), address)
}

// startAside starts a node that has to wait. It is closed when the test ends.
func startAside(t *testing.T, config engine.Config) (await func() *engine.Broker, hasStarted func() bool) {
	var (
		b    *engine.Broker
		err  error
		done = make(chan struct{})
	)
	ctx, cancel := context.WithCancel(rig.Context(t))
	go func() {
		defer close(done)
		b, err = engine.StartContext(ctx, config)
	}()
	t.Cleanup(func() {
		cancel()
		if <-done; b != nil {
			rig.Check(t, b.Close())
		}
	})
	await = func() *engine.Broker {
		t.Helper()
		<-done
		rig.Check(t, err)
		return b
	}
	return await, func() bool { return isClosed(done) }
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// watchLog has a config's log watched, and returns whether a line has had some text.
func watchLog(config *engine.Config, text string) (isLogged func() bool) {
	w := &watcher{text: text}
	w.seen, w.see = context.WithCancel(context.Background())
	config.Logger = slog.New(slog.NewTextHandler(w, nil))
	return func() bool { return w.seen.Err() != nil }
}

type watcher struct {
	text string
	seen context.Context
	see  context.CancelFunc
}

func (w *watcher) Write(line []byte) (int, error) {
	if strings.Contains(string(line), w.text) {
		w.see()
	}
	return len(line), nil
}

// freeAddress is on a loopback address of its own, so that no other test's socket is given it meanwhile.
func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has only one loopback address")
	}
	defer func() { rig.Check(t, listener.Close()) }()
	return listener.Addr().String()
}

func wantRefusal(t *testing.T, config engine.Config, text string) {
	t.Helper()
	b, err := engine.StartContext(rig.Context(t), config)
	if err == nil {
		rig.Check(t, b.Close())
	}
	wantText(t, err, text)
}

func wantText(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

// store publishes the numbers from first up to end, over all subjects. They are owed to the durable "all".
func store(t *testing.T, c *client.Conn, first, end int) {
	t.Helper()
	ctx := rig.Context(t)
	if first == 0 {
		rig.Check(t, c.PutDurable(ctx, client.DurableConfig{Name: "all", Filters: []string{"m.>"}}))
	}
	for n := first; n < end; n++ {
		rig.Check(t, c.Publish(ctx, fmt.Sprint("m.", n%subjects), rig.Numbered(n, 100), client.Persistent()))
	}
	rig.Check(t, c.Flush(ctx))
}

// wantStored takes what that durable is owed, which must be the numbers up to end.
func wantStored(t *testing.T, c *client.Conn, end int) {
	t.Helper()
	got := rig.Numbers(rig.Subscribe(t, c, "m.>", client.Durable("all")).Await(end))
	if slices.Sort(got); !slices.Equal(got, rig.Span(0, end)) {
		t.Fatalf("got %v, want the numbers up to %d", got, end)
	}
}

// persist asks until the answer is other than that the cluster is at it.
func persist(t *testing.T, ask func(context.Context, uint32) error, node uint32) (err error) {
	t.Helper()
	rig.Until(t, "the node has been drained", func() bool {
		err = ask(rig.Context(t), node)
		return !errors.Is(err, codec.CodeBusy)
	})
	return err
}

func stateOf(info codec.ClusterInfo, id uint32) codec.NodeState {
	for _, n := range info.Nodes {
		if n.ID == id {
			return n.State
		}
	}
	return ""
}
