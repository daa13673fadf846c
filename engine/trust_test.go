package engine

import "testing"

func TestReloadDoesNotReadTheClustersCertificates(t *testing.T) {
	config := Config{Store: StoreConfig{Dir: t.TempDir()}, Cluster: ClusterConfig{Listen: "127.0.0.1:0", CertDir: t.TempDir()}}.withDefaults()
	b := &Broker{config: &config}
	b.trust.Store(&trust{config: &config})
	if err := b.Reload(config); err != nil {
		t.Error(err)
	}
}
