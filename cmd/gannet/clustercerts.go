package main

import (
	"cmp"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gannetmq/gannet/engine"
)

const (
	certificateYears = 10
	// clockLeeway lets a node whose clock is behind accept a new certificate.
	clockLeeway = 24 * time.Hour
)

type clusterCertsCommand struct {
	Dir string `arg:"" help:"Where to write ca.pem, node.pem and node-key.pem. It is made if need be."`
}

func (*clusterCertsCommand) Help() string {
	return `Copy the directory to each node. Whoever has its node-key.pem can join the cluster and read all that it holds. The authority's own key is not kept, and no file is ever overwritten.

Example:

	gannet cluster certs certs
	gannet serve --cluster 10.0.0.1 --cluster-certs certs`
}

func (c *clusterCertsCommand) Run() error {
	now := time.Now()
	expires := now.AddDate(certificateYears, 0, 0)
	blocks, err := newNodeCertificates(now.Add(-clockLeeway), expires)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	var written []string
	for _, name := range []string{engine.ClusterCAFile, engine.ClusterCertFile, engine.ClusterKeyFile} {
		path := filepath.Join(c.Dir, name)
		if err := writeNewFile(path, pem.EncodeToMemory(blocks[name]), 0o600); err != nil {
			for _, path := range written { // which would not fit the files that were there
				err = errors.Join(err, os.Remove(path))
			}
			return err
		}
		written = append(written, path)
	}
	note("wrote certificates to %s, valid until %s; copy it to each node, for 'gannet serve --cluster-certs'", c.Dir, expires.Format(time.DateOnly))
	return nil
}

// newNodeCertificates makes an authority and a certificate from it, and returns what each file holds.
func newNodeCertificates(from, to time.Time) (map[string]*pem.Block, error) {
	authorityPublic, authorityKey, authorityErr := ed25519.GenerateKey(nil)
	nodePublic, nodeKey, nodeErr := ed25519.GenerateKey(nil)
	if err := cmp.Or(authorityErr, nodeErr); err != nil {
		return nil, err
	}
	authority := &x509.Certificate{
		// A name of its own lets ca.pem hold an old and a new one, while they are replaced.
		Subject: pkix.Name{CommonName: "Gannet cluster " + rand.Text()}, NotBefore: from, NotAfter: to,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	node := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Gannet node"}, NotBefore: from, NotAfter: to,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	authorityDER, authorityErr := x509.CreateCertificate(rand.Reader, authority, authority, authorityPublic, authorityKey)
	nodeDER, nodeErr := x509.CreateCertificate(rand.Reader, node, authority, nodePublic, authorityKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(nodeKey)
	return map[string]*pem.Block{
		engine.ClusterCAFile:   {Type: "CERTIFICATE", Bytes: authorityDER},
		engine.ClusterCertFile: {Type: "CERTIFICATE", Bytes: nodeDER},
		engine.ClusterKeyFile:  {Type: "PRIVATE KEY", Bytes: keyDER},
	}, cmp.Or(authorityErr, nodeErr, keyErr)
}
