//go:build system

package faults

import (
	"bytes"
	"context"
	endian "encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// node is a site in a cluster. It advertises a door, which leads through the cluster's network.
type node struct {
	*site
	door string
	// settings are its flags without the addresses to join.
	settings []string
	// wiped says that it cannot be ready before the others have a majority.
	wiped bool
	// login is the start of an administrator's URL, once there are users.
	login string
}

// processes is a cluster of real processes.
type processes struct {
	*rig.Members
	nodes []*node
}

// newProcesses starts three nodes. Unless place is nil, it gives each its directory, and may give it a gate.
func newProcesses(t *testing.T, topology codec.Topology, place func(*site)) *processes {
	t.Helper()
	c, network := new(processes), rig.NewNetwork(t, *seed)
	c.Members = rig.NewMembers(t, network, 3, func(_ int, join []string) rig.Node {
		listen := reserveAddress(t)
		n := &node{site: newSite(t, t.TempDir()), door: openDoor(t, network, listen)}
		n.settings = []string{"--cluster", listen, "--advertise", n.door, "--topology", topology.String()}
		if n.join(join); place != nil {
			place(n.site)
		}
		n.Start()
		c.nodes = append(c.nodes, n)
		return n
	})
	return c
}

// newEmbedded starts three nodes in this process.
func newEmbedded(t *testing.T, topology codec.Topology, seed uint64) *rig.Members {
	t.Helper()
	log := new(output)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the end of what the nodes logged:\n%s", endOf(string(log.bytes())))
		}
	})
	config := engine.Config{Loops: 2, Logger: slog.New(slog.NewTextHandler(log, nil)), Cluster: engine.ClusterConfig{Topology: topology}}
	return rig.NewNetwork(t, seed).NewCluster(3, config).Members
}

func (n *node) join(addresses []string) {
	if n.flags = slices.Clone(n.settings); len(addresses) > 0 {
		n.flags = append(n.flags, "--join", strings.Join(addresses, ","))
	}
}

func (n *node) Addr() string        { return n.address }
func (n *node) ClusterAddr() string { return n.door }

func (n *node) Cluster(ctx context.Context) (codec.ClusterInfo, error) {
	c, err := client.Connect(ctx, n.login+n.address, client.NoReconnect())
	if err != nil {
		return codec.ClusterInfo{}, err
	}
	info, err := c.Cluster(ctx)
	return info, errors.Join(err, c.Close())
}

func (n *node) Start() {
	n.t.Helper()
	if n.wiped {
		n.launch()
	} else {
		n.start()
	}
	n.wiped = false
}

// Stop kills the process, unless it has ended.
func (n *node) Stop() {
	n.t.Helper()
	_ = n.cmd.Process.Kill()
	n.awaitExit()
}

func (n *node) Wipe(join []string) {
	n.t.Helper()
	rig.Check(n.t, os.RemoveAll(n.dir))
	n.join(join)
	n.wiped = true
}

// openDoor returns an address at which other nodes reach target through the network.
func openDoor(t *testing.T, network *rig.Network, target string) (address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Check(t, err)
	address = listener.Addr().String()
	var ushers sync.WaitGroup
	ushers.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			ushers.Go(func() {
				caller, greeted, err := overhearGreeting(near)
				var far net.Conn
				if err == nil {
					far, err = new(net.Dialer).DialContext(t.Context(), "tcp", target)
				}
				if err != nil {
					_ = near.Close()
					return
				}
				network.Carry(caller, address, greeted, far)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		ushers.Wait()
	})
	return address
}

// overhearGreeting returns the address that a calling node gives, and the connection with nothing missing.
func overhearGreeting(socket net.Conn) (caller string, _ net.Conn, err error) {
	var heard bytes.Buffer
	var size uint32
	var greeting struct{ Address string }
	input := io.TeeReader(socket, &heard)
	_ = socket.SetReadDeadline(time.Now().Add(rig.Patience))
	if err = endian.Read(input, endian.LittleEndian, &size); err == nil {
		err = json.NewDecoder(io.LimitReader(input, int64(size))).Decode(&greeting)
	}
	_ = socket.SetReadDeadline(time.Time{})
	return greeting.Address, rewound{socket, io.MultiReader(&heard, socket)}, err
}

type rewound struct {
	net.Conn
	input io.Reader
}

func (r rewound) Read(p []byte) (int, error) { return r.input.Read(p) }
