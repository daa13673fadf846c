package interop

import (
	"crypto/tls"
	"net"
	"regexp"
	"testing"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

const (
	binary = "../../bin/gannet"
	host   = "127.0.0.1"
)

// broker is a run of `gannet serve`, with a native client.
type broker struct {
	native                  *client.Conn
	mqttPort, webSocketPort string
	// authority is nil unless the broker requires TLS.
	authority *rig.Authority
}

func serve(t *testing.T, flags ...string) *broker {
	t.Helper()
	b, address := launch(t, flags)
	b.native = rig.Connect(t, address, client.NoReconnect())
	return b
}

func serveTLS(t *testing.T) *broker {
	t.Helper()
	authority := rig.NewAuthority(t)
	files := authority.Broker()
	b, address := launch(t, []string{"--tls-cert", files.CertFile, "--tls-key", files.KeyFile})
	b.authority = authority
	b.native = rig.Connect(t, "gannet+tls://"+address, client.NoReconnect(), client.TLS(b.trust()))
	return b
}

var readyLine = regexp.MustCompile(`\bready address=(\S+) .*\bmqtt=\S+:(\d+) .*\bmqtt_ws=\S+:(\d+)`)

func launch(t *testing.T, flags []string) (b *broker, address string) {
	t.Helper()
	free := net.JoinHostPort(host, "0")
	args := []string{"serve", "--data", t.TempDir(), "--loops", "2", "--listen", free, "--http", "off", "--mqtt", free, "--mqtt-ws", free}
	for p := start(t, binary, append(args, flags...)...); ; {
		if ready := readyLine.FindStringSubmatch(next(t, p.lines)); ready != nil {
			return &broker{mqttPort: ready[2], webSocketPort: ready[3]}, ready[1]
		}
	}
}

// trust returns nil for a broker without TLS.
func (b *broker) trust() *tls.Config {
	if b.authority == nil {
		return nil
	}
	return b.authority.Client("")
}
