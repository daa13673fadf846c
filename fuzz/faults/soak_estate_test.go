//go:build system

package faults

import (
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

const (
	soakStoreBytes = 24 * mib
	soakPassword   = "secret"
	// The administrator may do all. The worker may read no subject whose last of three levels is "secret".
	administrator, worker = "root", "worker"
)

var schemes = []string{"gannet", "gannet+tls", "gannet+udp"}

// estate is a broker or three nodes, and a far broker that they have a link to.
type estate struct {
	sites   []*site
	cluster *processes // or nil
	far     *site
	trust   *tls.Config
	keyFile string
}

func newEstate(t *testing.T, clustered bool) *estate {
	t.Helper()
	authority, keyFile := rig.NewAuthority(t), filepath.Join(t.TempDir(), "key")
	rig.Check(t, os.WriteFile(keyFile, []byte(strings.Repeat("5a", 32)), 0o600))
	files := authority.Broker()
	flags := slices.Concat(mqttFlags, []string{
		"--http", "127.0.0.1:0", "--tls-cert", files.CertFile, "--tls-key", files.KeyFile, "--tls-optional", "--udp", "on",
		"--store-limit", fmt.Sprint(soakStoreBytes), "--key-file", keyFile, "--store-compression", "s2", "--key-window", "15s", "--outbox", "512KiB",
	})
	e := &estate{far: newSite(t, t.TempDir(), loadFlags...).start(), trust: authority.Client(""), keyFile: keyFile}
	if clustered {
		e.cluster = newProcesses(t, codec.PartitionReplica, func(s *site) {
			s.flags = slices.Concat(s.flags, flags, []string{"--partitions", "4"})
			e.sites = append(e.sites, s)
		})
		for _, n := range e.cluster.nodes {
			n.login = urlOf("gannet", administrator, "")
		}
	} else {
		e.sites = []*site{newSite(t, t.TempDir(), flags...).start()}
	}
	e.furnish(t)
	return e
}

// furnish makes the users, and the links that last.
func (e *estate) furnish(t *testing.T) {
	ctx, all := rig.Context(t), codec.AllowAll()
	rig.Check(t, e.sites[0].connect().AddUser(ctx, client.User{Name: administrator, Read: all, Write: all}, soakPassword))
	c := connect(t, urlOf("gannet", administrator, e.sites[0].address))
	screened := client.Rules{Allow: all.Allow, Deny: []string{"*.*.secret"}}
	rig.Check(t, c.AddUser(ctx, client.User{Name: worker, Read: screened, Write: all}, soakPassword))
	for _, l := range []client.Link{{From: "orders.*", To: "copies.*"}, {From: "orders.*", To: "exports.*", Remote: "gannet://" + e.far.address}} {
		_, err := c.AddLink(ctx, l)
		rig.Check(t, err)
	}
	rig.Check(t, c.Close())
	e.settle()
}

func urlOf(scheme, user, address string) string {
	return fmt.Sprintf("%s://%s:%s@%s", scheme, user, soakPassword, address)
}

func (e *estate) options(url string, options ...client.ConnectOption) []client.ConnectOption {
	if strings.HasPrefix(url, "gannet+tls:") {
		return append(options, client.TLS(e.trust))
	}
	return options
}

// entrance is the addresses of one run of a broker.
type entrance struct {
	native, http    string
	mqtt, webSocket mqtttest.Dialer
}

var httpAddress = regexp.MustCompile(`\bready\b.* http=(\S+)`)

func (e *estate) entrances() (entrances []entrance) {
	for _, s := range e.sites {
		entrances = append(entrances, entrance{s.address, httpAddress.FindStringSubmatch(s.log())[1], s.mqtt(mqtttest.V5), s.webSocket()})
	}
	return entrances
}

// victim is the far broker for every fourth kill.
func (e *estate) victim(kill int, random *rand.Rand) (_ *site, name string) {
	if kill%4 == 2 {
		return e.far, "the far broker"
	}
	i := random.IntN(len(e.sites))
	return e.sites[i], e.name(i)
}

func (e *estate) name(site int) string {
	if e.cluster == nil {
		return "the broker"
	}
	return fmt.Sprint("node ", site)
}

func (e *estate) settle() {
	if e.cluster != nil {
		e.cluster.Settle()
	}
	time.Sleep(time.Second) // the longest pause of a client or a hop that reconnects
}

func (e *estate) stopAndCheck() {
	for _, s := range append(e.sites, e.far) {
		s.stop()
		s.checkIntact("--key-file", e.keyFile)
	}
}
