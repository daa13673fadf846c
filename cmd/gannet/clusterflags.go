package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

const (
	// clusterPort is that of a node's address that has none.
	clusterPort  = "7422"
	expiryNotice = 90 * 24 * time.Hour
)

// clusterFlags is the engine's ClusterConfig, as flags.
type clusterFlags struct {
	Listen          string         `name:"cluster" placeholder:"ADDR" help:"Be a node of a cluster, and take the other nodes on this address. Its port is 7422 unless it has one."`
	Join            []string       `placeholder:"ADDR" help:"The --cluster address of a node to join, or several with commas. Without it, a new node founds a cluster. It counts only at the first start."`
	Advertise       string         `placeholder:"ADDR" help:"Where the other nodes reach this one. Default: the --cluster address."`
	ClientAdvertise string         `placeholder:"ADDR" help:"Where clients are told to look for this node. Default: the --listen address, with the advertised host if that has none."`
	Topology        codec.Topology `placeholder:"partition-replica|replicated|partitioned" help:"For a cluster that is founded: partitions with three copies (the default), one partition on every node, or partitions with one copy."`
	Partitions      *int           `placeholder:"N" help:"For a cluster that is founded: how many partitions it has for good, up to 64. Default: 8."`
	CertDir         string         `name:"cluster-certs" placeholder:"DIR" help:"The directory that 'gannet cluster certs' has made. Only a cluster on loopback can do without."`
}

func (f *clusterFlags) check() error {
	for _, address := range append([]string{f.Listen, f.Advertise, f.ClientAdvertise}, f.Join...) {
		if strings.ContainsAny(address, "/@") || address != "" && strings.Trim(address, "0123456789") == "" {
			return complaint("must be HOST or HOST:PORT")
		}
	}
	if valueOr(f.Partitions, 1) <= 0 {
		return errNotPositive
	}
	return nil
}

// config takes the address for clients, whose port is the one to advertise by default.
func (f *clusterFlags) config(listen string) engine.ClusterConfig {
	own := withPort(f.Listen, clusterPort)
	config := engine.ClusterConfig{
		Listen: own, Advertise: withPort(f.Advertise, portOf(own)), ClientAdvertise: withPort(f.ClientAdvertise, portOf(listen)),
		Topology: f.Topology, Partitions: valueOr(f.Partitions, 0), CertDir: f.CertDir,
	}
	for _, address := range f.Join {
		config.Join = append(config.Join, withPort(strings.TrimSpace(address), clusterPort))
	}
	return config
}

// checkExpiry reports a certificate that must soon be replaced. One that has expired fails check.
func (f *clusterFlags) checkExpiry(now time.Time) error {
	if f.CertDir == "" {
		return nil
	}
	certFile := filepath.Join(f.CertDir, engine.ClusterCertFile)
	pair, err := readKeyPair(certFile, filepath.Join(f.CertDir, engine.ClusterKeyFile))
	if err == nil && pair.Leaf.NotAfter.Sub(now) < expiryNotice {
		return fmt.Errorf("%s expires on %s, and the other nodes will then refuse this one", certFile, pair.Leaf.NotAfter.Format(time.DateOnly))
	}
	return err
}

// withPort gives one to an address that is only a host.
func withPort(address, port string) string {
	if address == "" || portOf(address) != "" {
		return address
	}
	return net.JoinHostPort(strings.Trim(address, "[]"), cmp.Or(port, clusterPort))
}

func portOf(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func withClusterHint(err error) error {
	if errors.Is(err, engine.ErrClusterNeedsTLS) {
		return withHint(err, "make them with 'gannet cluster certs DIR', copy DIR to each node, and give --cluster-certs DIR")
	}
	if errors.Is(err, engine.ErrNoClusterAddress) {
		return withHint(err, "give --cluster ADDR")
	}
	return err
}
