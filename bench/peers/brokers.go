package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/engine"
)

// A brokerName is how a broker is named on the command line.
type brokerName string

const (
	gannetName    brokerName = "gannet"
	natsName      brokerName = "nats"
	redisName     brokerName = "redis"
	mosquittoName brokerName = "mosquitto"
	jetStreamName brokerName = "jetstream"
	syncedName    brokerName = "jetstream-always"
)

// A broker is what the comparison needs to know about one product.
type broker struct {
	title       string
	colour      string // in the chart
	versionFlag string
	// arguments choose a loopback port and a data directory, and leave every other setting alone.
	arguments func(port, data string) []string
	// tlsArguments make it require TLS.
	tlsArguments func(engine.TLSConfig) []string
	// forMQTT takes the place of arguments and config for a server that has an [mqttSetup].
	forMQTT func(*server) (arguments []string, config string)
	// config is the text of a file, if a setting has no flag. configFlag names the file, unless --config does.
	config, configFlag string
	// filledBy is another broker that can write its data directory.
	filledBy brokerName
	driver   func(address string) bench.Driver
}

const loopback = "127.0.0.1"

var brokers = map[brokerName]broker{
	gannetName: {
		title: "Gannet", colour: "#e08a00", versionFlag: "version",
		arguments: func(port, data string) []string {
			return []string{"serve", "--listen", loopback + ":" + port, "--http", "off", "--data", data}
		},
		tlsArguments: func(c engine.TLSConfig) []string { return []string{"--tls-cert", c.CertFile, "--tls-key", c.KeyFile} },
		forMQTT:      gannetForMQTT,
		driver:       func(address string) bench.Driver { return bench.Gannet{URL: address} },
	},
	natsName: {
		title: "NATS", colour: "#3d8bd4", versionFlag: "--version",
		arguments: func(port, _ string) []string { return []string{"--addr", loopback, "--port", port} },
		tlsArguments: func(c engine.TLSConfig) []string {
			return []string{"--tls", "--tlscert", c.CertFile, "--tlskey", c.KeyFile}
		},
		forMQTT: natsForMQTT,
		driver:  func(address string) bench.Driver { return natsDriver{address: address} },
	},
	redisName: {
		title: "Redis", colour: "#2fa187", versionFlag: "--version",
		arguments: func(port, _ string) []string { return []string{"--bind", loopback, "--port", port} },
		driver:    func(address string) bench.Driver { return redisDriver{address} },
	},
	mosquittoName: {
		title: "Mosquitto", colour: "#9a7fd1", versionFlag: "-h",
		// With no configuration file, Mosquitto 2 listens on loopback only.
		arguments: func(port, _ string) []string { return []string{"-p", port} },
		forMQTT:   mosquittoForMQTT, configFlag: "-c",
		driver: func(address string) bench.Driver { return pahoDriver{address} },
	},
	jetStreamName: {
		title: "JetStream default", colour: "#3d8bd4", versionFlag: "--version",
		arguments: jetStreamArguments,
		driver:    func(address string) bench.Driver { return jetStreamDriver{address: address, window: wideWindow} },
	},
	syncedName: {
		title: "JetStream always", colour: "#8db9e2", versionFlag: "--version",
		arguments: jetStreamArguments, config: "jetstream { sync_interval: always }\n", filledBy: jetStreamName,
		driver: func(address string) bench.Driver { return jetStreamDriver{address: address, window: narrowWindow} },
	},
}

func jetStreamArguments(port, data string) []string {
	return []string{"--addr", loopback, "--port", port, "--jetstream", "--store_dir", data}
}

// findProgram returns an absolute path. It also looks in /usr/sbin, where Debian
// puts Mosquitto, and which an ordinary user's PATH leaves out.
func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err == nil {
		return filepath.Abs(path)
	}
	if path, sbinErr := exec.LookPath(filepath.Join("/usr/sbin", name)); sbinErr == nil {
		return path, nil
	}
	return "", fmt.Errorf("%w: install it, or leave it out with --brokers", err)
}

// versionNumber passes over the "go1.2.3" that a Go program may add.
var versionNumber = regexp.MustCompile(`\bv?(\d+\.\d+\.\d+[\w.+-]*)`)

// describe returns the broker's title, with the version that the program gives.
func (b broker) describe(program string) string {
	// Mosquitto tells its version only in its help, with a status that means failure.
	output, _ := exec.Command(program, b.versionFlag).CombinedOutput()
	firstLine, _, _ := bytes.Cut(output, []byte("\n"))
	if match := versionNumber.FindSubmatch(firstLine); match != nil {
		return b.title + " " + string(match[1])
	}
	return b.title
}
