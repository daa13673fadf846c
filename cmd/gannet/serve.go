package main

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"time"

	"github.com/alecthomas/kong"

	"github.com/gannetmq/gannet/engine"
)

// The goroutines that would each keep a loop from its core: the store's, which
// block in system calls, and the one that hashes passwords.
const (
	diskThreads     = 2
	passwordThreads = 1
)

type serveCommand struct {
	Flags serveFlags `embed:""`
}

func (*serveCommand) Help() string {
	return `Each flag is also a variable, such as GANNET_MAX_PAYLOAD, and a key of the --config file. A flag overrides a variable, and a variable the file.

The log goes to stderr, and says "ready" once the broker listens. SIGHUP reloads the file, the certificates and the licences. SIGINT or SIGTERM stops the broker after delivering what waits; a second signal stops it at once.

Examples:

	gannet serve
	gannet serve --mqtt 127.0.0.1:1883 --mqtt-ws 127.0.0.1:8083
	gannet serve --config /etc/gannet/gannet.toml
	gannet serve --data /var/lib/gannet --store-limit 20GiB --max-deliveries 5
	gannet serve --listen :7420 --tls-cert broker.pem --tls-key broker.key
	gannet serve --cluster 10.0.0.2 --join 10.0.0.1 --cluster-certs certs`
}

func (*serveCommand) Run(command *kong.Context) error {
	interrupted, interruptedAgain := interruptions()
	hungUp := hangups()
	s, err := newServer(command.Args[1:])
	if err != nil {
		return err
	}
	if err := s.start(interrupted); errors.Is(err, context.Canceled) {
		s.log.Info("stopped before the node was ready")
		return nil
	} else if err != nil {
		return s.report("cannot start", err)
	}
	for {
		select {
		case <-hungUp:
			s.reload()
		case <-s.broker.Removed():
			return s.report("stopped", errors.Join(engine.ErrRemoved, s.stop(interrupted)))
		case <-interrupted.Done():
			return s.report("cannot stop in good order", s.stop(interruptedAgain))
		}
	}
}

// server is serve at work.
type server struct {
	args     []string
	settings *settings // those in force
	broker   *engine.Broker

	level slog.LevelVar
	// announce is for the lines that scripts wait for, whatever the level.
	log, announce *slog.Logger
}

func newServer(args []string) (s *server, err error) {
	s = &server{args: args}
	if s.settings, err = loadSettings(args); err != nil {
		return nil, err
	}
	s.level.Set(logLevels[s.settings.LogLevel])
	s.log, s.announce = newLog(s.settings.LogFormat, &s.level), newLog(s.settings.LogFormat, slog.LevelInfo)
	return s, nil
}

// report puts a failure into a log of JSON, whose reader would not take the line that main prints.
func (s *server) report(what string, err error) error {
	if err == nil || s.settings.LogFormat != jsonLog {
		return err
	}
	s.log.Error(what, "error", errorLine(err, s.args))
	return errAllSaid
}

// start waits, if the broker is a new node, until it has joined.
func (s *server) start(interrupted context.Context) (err error) {
	for _, warning := range s.settings.misspelledVariables() {
		s.log.Warn(warning)
	}
	if fault := s.settings.Cluster.checkExpiry(time.Now()); fault != nil {
		s.log.Warn("replace the cluster's certificates", "error", fault)
	}
	config := s.settings.config()
	config.Logger = s.log
	s.broker, err = engine.StartContext(interrupted, config)
	if errors.Is(err, engine.ErrNotLoopback) {
		return s.settings.withUserHint(err)
	}
	if err != nil {
		return err
	}
	addThreads(diskThreads + passwordThreads)
	s.log, s.announce = s.broker.WithEvents(s.log), s.broker.WithEvents(s.announce)
	s.announce.Info("ready", "address", s.broker.Addr(), "http", s.broker.HTTPAddr(), "mqtt", s.broker.MQTTAddr(), "mqtt_ws", s.broker.WebSocketAddr(), "cluster", s.broker.ClusterAddr(), "version", version())
	return nil
}

func (s *server) stop(interruptedAgain context.Context) error {
	s.log.Info("shutting down; signal again to stop at once", "timeout", s.settings.ShutdownTimeout)
	ctx, cancel := context.WithTimeout(interruptedAgain, s.settings.ShutdownTimeout)
	defer cancel()
	switch err := s.broker.Shutdown(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		s.log.Warn("stopped at the shutdown deadline; what was still waiting is dropped, unless it is stored")
	case errors.Is(err, context.Canceled):
		s.log.Warn("stopped by a second signal; what was still waiting is dropped, unless it is stored")
	case err != nil:
		return err
	default:
		s.log.Info("stopped")
	}
	return nil
}

// addThreads comes after engine.Start, which takes the default number of loops from GOMAXPROCS.
func addThreads(count int) { runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + count) }
