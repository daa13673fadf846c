package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
)

// serveFlags declares the broker's settings. Each flag but --config is also a key
// of the configuration file and a GANNET_* variable. A placeholder of FILE or DIR
// marks a path, and the tag "reload" a setting that SIGHUP applies.
type serveFlags struct {
	Config          string        `env:"GANNET_CONFIG" placeholder:"FILE" help:"Read settings from this TOML file, whose keys are the names of these flags."`
	Listen          string        `default:"${listen}" help:"The address, for TCP and UDP. Port 0 picks a free one."`
	AllowAnonymous  bool          `help:"While there are no users, permit an address other than loopback, and admit whoever reaches it as the user 'anonymous'."`
	UDP             string        `name:"udp" enum:"auto,on,off" default:"auto" placeholder:"auto|on|off" help:"Take UDP clients too. UDP is not encrypted, so auto, the default, is on unless TLS is required."`
	DatagramSize    byteSize      `default:"${datagram_size}" help:"The largest UDP datagram, 512 to 8952 bytes. A client may ask for less."`
	Loops           *int          `placeholder:"N" help:"The number of event loops. Default: one for each core."`
	LogLevel        string        `reload:"" enum:"debug,info,warn,error" default:"info" placeholder:"LEVEL" help:"The least that is logged: debug, info (the default), warn or error."`
	LogFormat       string        `enum:"text,json" default:"text" placeholder:"text|json" help:"Log lines of key=value (the default), or of JSON."`
	ShutdownTimeout time.Duration `reload:"" default:"5s" help:"How long to go on delivering after SIGINT or SIGTERM."`

	HTTP httpFlags `embed:"" group:"Console and HTTP API:"`
	MQTT mqttFlags `embed:"" group:"MQTT:"`

	Cluster clusterFlags `embed:"" group:"Cluster:"`

	TLSCert           string `reload:"" group:"TLS:" name:"tls-cert" placeholder:"FILE" help:"Require TLS, with this PEM certificate and its chain."`
	TLSKey            string `reload:"" group:"TLS:" name:"tls-key" placeholder:"FILE" help:"The certificate's private key."`
	TLSClientCA       string `reload:"" group:"TLS:" name:"tls-client-ca" placeholder:"FILE" help:"Require of each TLS client a certificate from one of these authorities."`
	TLSClientOptional bool   `reload:"" group:"TLS:" name:"tls-client-optional" help:"Take TLS clients without a certificate too, such as browsers. They need a password."`
	TLSOptional       bool   `reload:"" group:"TLS:" name:"tls-optional" help:"Take clients without TLS too, on the same port."`

	Licence    []string `reload:"" group:"Licence control:" sep:"none" placeholder:"FILE" help:"A licence, which limits one namespace. Repeat it for more."`
	LicenceKey string   `reload:"" group:"Licence control:" placeholder:"FILE" help:"The public key that verifies the licences."`

	Store storeFlags `embed:"" group:"Persistent messages:"`

	Outbox            byteSize      `reload:"" group:"Limits:" default:"${outbox}" help:"How much may wait for one connection."`
	Budget            byteSize      `group:"Limits:" default:"${budget}" help:"The memory for all outboxes together, and as much again for split messages that are still arriving."`
	MaxPayload        byteSize      `group:"Limits:" default:"${max_payload}" help:"The largest payload."`
	MaxConnections    int           `reload:"" group:"Limits:" default:"${max_connections}" help:"The most connections."`
	MaxSubscriptions  int           `reload:"" group:"Limits:" default:"${max_subscriptions}" help:"The most subscriptions of one connection."`
	LagLimit          time.Duration `reload:"" group:"Limits:" default:"${lag_limit}" help:"How far behind a receiver may be and still pace a publisher that has a healthy receiver too."`
	StallLimit        time.Duration `group:"Limits:" default:"${stall_limit}" help:"How long a receiver may read nothing and still pace anybody."`
	UnfinishedTimeout time.Duration `reload:"" group:"Limits:" default:"${unfinished_timeout}" help:"How long a split message may go without a packet."`
}

var (
	udpModes  = map[string]engine.UDPMode{"auto": engine.UDPAuto, "on": engine.UDPOn, "off": engine.UDPOff}
	logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
)

func serveDefaults() kong.Vars {
	return kong.Vars{
		"listen":             engine.DefaultListen,
		"datagram_size":      strconv.Itoa(engine.DefaultDatagramBytes),
		"outbox":             byteSize(engine.DefaultOutboxBytes).String(),
		"budget":             byteSize(engine.DefaultBudgetBytes).String(),
		"max_payload":        byteSize(codec.MaxPayloadBytes).String(),
		"max_connections":    strconv.Itoa(engine.DefaultMaxConnections),
		"max_subscriptions":  strconv.Itoa(engine.DefaultMaxSubscriptions),
		"lag_limit":          engine.DefaultLagLimit.String(),
		"stall_limit":        engine.DefaultStallLimit.String(),
		"unfinished_timeout": engine.DefaultUnfinishedTimeout.String(),
		"data":               defaultDataDir,
		"transient_limit":    byteSize(engine.DefaultTransientBytes).String(),
		"default_ttl":        engine.DefaultTTL.String(),
		"ack_timeout":        engine.DefaultAckTimeout.String(),
		"key_window":         engine.DefaultKeyWindow.String(),
	}
}

// check reports what a broker would not start with. Its errors need not name the
// setting, which settings.blame finds.
func (f *serveFlags) check() error {
	switch {
	case min(f.DatagramSize, f.Outbox, f.Budget, f.MaxPayload) <= 0,
		min(f.MaxConnections, f.MaxSubscriptions) <= 0,
		min(f.LagLimit, f.StallLimit, f.UnfinishedTimeout) <= 0:
		return errNotPositive
	case f.ShutdownTimeout < 0:
		return errNegative
	case f.LicenceKey != "" && len(f.Licence) == 0:
		return errors.New("there is no licence for it to verify, so nothing would be limited")
	}
	return cmp.Or(checkListen(f.Listen, "7420"), f.HTTP.check(), f.MQTT.check(), f.Store.check(), f.Cluster.check(), refusePassphrase(f.TLSKey), withClusterHint(f.config().Check()))
}

// checkListen passes an address that is not set. It does not quote a bad one, which may be a URL with a password.
func checkListen(address, usualPort string) error {
	if _, port, err := net.SplitHostPort(address); address != "" && (err != nil || strings.Contains(port, "/")) {
		return complaint("must be HOST:PORT, as in 127.0.0.1:" + usualPort + ", or :PORT for all addresses")
	}
	return nil
}

// withUserHint says what to do about engine.ErrNotLoopback.
func (f *serveFlags) withUserHint(err error) error {
	if f.Store.Transient {
		return fmt.Errorf("%w; a transient broker starts without users, so give --data DIR after 'gannet user add NAME --data DIR', or give --allow-anonymous", err)
	}
	return fmt.Errorf("%w; make the first user with 'gannet user add NAME --data %s', or give --allow-anonymous", err, f.Store.Data)
}

func (f *serveFlags) config() engine.Config {
	return engine.Config{
		Listen:            f.Listen,
		AllowAnonymous:    f.AllowAnonymous,
		UDP:               udpModes[f.UDP],
		DatagramBytes:     int(f.DatagramSize),
		HTTP:              f.HTTP.config(),
		MQTT:              f.MQTT.config(),
		Cluster:           f.Cluster.config(f.Listen),
		Loops:             valueOr(f.Loops, 0),
		TLS:               engine.TLSConfig{CertFile: f.TLSCert, KeyFile: f.TLSKey, ClientCAFile: f.TLSClientCA, ClientCertOptional: f.TLSClientOptional, Optional: f.TLSOptional},
		Licences:          engine.LicenceConfig{KeyFile: f.LicenceKey, Files: f.Licence},
		Store:             f.Store.config(),
		OutboxBytes:       int(f.Outbox),
		BudgetBytes:       int(f.Budget),
		MaxPayloadBytes:   int(f.MaxPayload),
		MaxConnections:    f.MaxConnections,
		MaxSubscriptions:  f.MaxSubscriptions,
		LagLimit:          f.LagLimit,
		StallLimit:        f.StallLimit,
		UnfinishedTimeout: f.UnfinishedTimeout,
	}
}
