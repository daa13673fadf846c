package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/gannetmq/gannet/engine"
)

// httpOff is what --http takes for no port.
const httpOff = "off"

// httpFlags is the engine's HTTPConfig, as flags.
type httpFlags struct {
	Listen string   `name:"http" placeholder:"ADDR|off" help:"Serve the console, the HTTP API and the metrics on this address. Default: 127.0.0.1:7421, unless that is taken."`
	Hosts  []string `name:"http-host" sep:"none" placeholder:"NAME" help:"Answer to this host name too, beside IP addresses, localhost and the names of the certificate. Repeat it for more."`
}

func (f *httpFlags) check() error {
	for _, host := range f.Hosts {
		if host == "" || strings.ContainsAny(host, ":/ ") {
			return fmt.Errorf("the HTTP host %.80q must be a name alone, as in broker.example.com", host)
		}
	}
	return checkListen(f.config().Listen, "7421")
}

func (f *httpFlags) config() engine.HTTPConfig {
	if strings.EqualFold(f.Listen, httpOff) {
		return engine.HTTPConfig{}
	}
	return engine.HTTPConfig{Listen: cmp.Or(f.Listen, engine.DefaultHTTP), Hosts: f.Hosts, IfFree: f.Listen == ""}
}
