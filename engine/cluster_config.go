package engine

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/cluster"
)

// DefaultPartitions is how many a cluster has unless it is founded with another number, or is replicated.
const DefaultPartitions = 8

// The files in a ClusterConfig's CertDir.
const (
	ClusterCAFile   = "ca.pem"
	ClusterCertFile = "node.pem"
	ClusterKeyFile  = "node-key.pem"
)

// ErrClusterNeedsTLS is why Start refuses a cluster beyond loopback that has no CertDir.
var ErrClusterNeedsTLS = errors.New("not a loopback address, and the node has no certificates to keep strangers out")

// ErrNoClusterAddress is why Start refuses a node that has no ClusterConfig.Listen.
var ErrNoClusterAddress = errors.New("no address on which to listen for other nodes")

// ClusterConfig makes a broker a node of a cluster. The zero value is for a single broker.
type ClusterConfig struct {
	// Listen is the address for other nodes. Port 0 picks a free one; see Broker.ClusterAddr.
	Listen string
	// Advertise is the address at which they reach it, if that is not Listen.
	Advertise string
	// ClientAdvertise is the one at which clients are told to look for this node. The default is
	// Config.Listen, with the host of Advertise if that listens on all interfaces.
	ClientAdvertise string
	// Join has the addresses of some nodes, and counts only while the data directory is no node's.
	// Without any the node founds a cluster, which has all that the directory holds. So does the node
	// whose own address is the first, if none of the others is in a cluster.
	Join []string
	// Topology and Partitions count only when a cluster is founded.
	Topology   codec.Topology
	Partitions int
	// CertDir holds ClusterCAFile, ClusterCertFile and ClusterKeyFile. A node is accepted for a certificate
	// from that authority, whatever names it has. Only a cluster on loopback can do without.
	CertDir string
	// Dial replaces the connecting to other nodes, for tests that disturb their traffic.
	Dial func(ctx context.Context, address string) (net.Conn, error) `json:"-"`
}

func (c *ClusterConfig) isNode() bool { return c.Listen != "" }

// partitions returns how many a cluster that is founded has.
func (c *ClusterConfig) partitions() int {
	if c.Topology == codec.Replicated {
		return cmp.Or(c.Partitions, 1)
	}
	return cmp.Or(c.Partitions, DefaultPartitions)
}

func (c *ClusterConfig) check(store *StoreConfig) error {
	switch {
	case !c.isNode() && (c.Advertise+c.ClientAdvertise+c.CertDir != "" || len(c.Join) > 0 || c.Topology != 0 || c.Partitions != 0):
		return fmt.Errorf("%w: there are settings for a cluster, but %w", codec.CodeOutOfRange, ErrNoClusterAddress)
	case !c.isNode() && cluster.IsNode(store.Dir):
		return fmt.Errorf("%w: %s is the data directory of a cluster's node, but there is %w", codec.CodeConflict, store.Dir, ErrNoClusterAddress)
	case !c.isNode():
		return nil
	case store.Dir == "":
		return codec.Errorf(codec.CodeUnsupported, "a node needs a data directory, and cannot be transient: it must remember how it has voted")
	case c.Topology == codec.Replicated && c.partitions() != 1:
		return codec.Errorf(codec.CodeOutOfRange, "the topology %v has 1 partition, not %d", c.Topology, c.Partitions)
	}
	return cmp.Or(
		codec.CheckRange("the topology", int(c.Topology), 0, int(codec.Partitioned)),
		codec.CheckRange("the number of partitions", c.partitions(), 1, codec.MaxPartitions),
		codec.CheckRange("the number of addresses to join", len(c.Join), 0, cluster.MaxNodes),
		c.checkAddresses(),
	)
}

// checkAddresses looks up no name but that of Listen, as the others' may exist only once they run.
func (c *ClusterConfig) checkAddresses() error {
	listen, err := net.ResolveTCPAddr("tcp", c.Listen)
	switch {
	case err != nil:
	case c.CertDir == "" && !listen.IP.IsLoopback():
		err = ErrClusterNeedsTLS
	case c.Advertise == "" && (listen.IP == nil || listen.IP.IsUnspecified()):
		err = errors.New("other nodes cannot connect to that; say which address to advertise")
	}
	if err != nil {
		return fmt.Errorf("cannot listen for nodes on %s: %w", c.Listen, err)
	}
	for _, address := range c.Join {
		err = cmp.Or(err, checkReachable("join", address, c.CertDir == ""))
	}
	if c.Advertise != "" {
		err = cmp.Or(err, checkReachable("advertise", c.Advertise, c.CertDir == ""))
	}
	if c.ClientAdvertise != "" {
		err = cmp.Or(err, checkReachable("send clients to", c.ClientAdvertise, false))
	}
	return err
}

// checkReachable refuses an address to which nobody could connect.
func checkReachable(verb, address string, onlyLoopback bool) error {
	host, service, err := net.SplitHostPort(address)
	port, _ := net.LookupPort("tcp", service)
	switch ip := net.ParseIP(host); {
	case err != nil:
	case host == "" || ip.IsUnspecified() || port == 0 || len(address) > codec.MaxNameBytes:
		err = errors.New("it must name a host, and a port from 1 to 65535")
	case onlyLoopback && host != "localhost" && !ip.IsLoopback():
		err = ErrClusterNeedsTLS
	}
	if err != nil {
		return fmt.Errorf("cannot %s %.255q: %w", verb, address, err)
	}
	return nil
}

// loadTLS returns the settings for both ends of a connection between nodes, or nil.
func (c *ClusterConfig) loadTLS() (*tls.Config, error) {
	if c.CertDir == "" {
		return nil, nil
	}
	in := func(name string) string { return filepath.Join(c.CertDir, name) }
	config, err := TLSConfig{CertFile: in(ClusterCertFile), KeyFile: in(ClusterKeyFile), ClientCAFile: in(ClusterCAFile)}.load()
	if err != nil {
		return nil, fmt.Errorf("the cluster's certificates: %w", err)
	}
	verify := func(leaf *x509.Certificate) error {
		_, err := leaf.Verify(x509.VerifyOptions{Roots: config.ClientCAs, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
		return err
	}
	if err := verify(config.Certificates[0].Leaf); err != nil {
		return nil, fmt.Errorf("other nodes would refuse %s, going by %s: %w", in(ClusterCertFile), in(ClusterCAFile), err)
	}
	// The standard check of a server would ask for its host name too. VerifyConnection takes its place.
	config.MinVersion, config.InsecureSkipVerify = tls.VersionTLS13, true
	config.VerifyConnection = func(s tls.ConnectionState) error { return verify(s.PeerCertificates[0]) }
	return config, nil
}
