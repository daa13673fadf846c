package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/engine"
)

// A server is a broker's process, and a temporary directory that outlasts its restarts.
type server struct {
	name    brokerName
	program string
	core    int
	dir     string
	port    string
	address string
	// These count from the next start on. tls, if set, is required of the clients.
	tls    engine.TLSConfig
	loops  int // Gannet's, unless 0
	mqtt   *mqttSetup
	http   string // Gannet's address for it, unless ""
	config string // added to a peer's configuration file
	// clustered says that it is a node, beside others on the same disk.
	clustered bool
	// far is the broker that this one is linked to, or the next node, if any. What it uses counts as this one's.
	far *server
	// watchers use the HTTP port while a load is measured.
	watchers []watcher

	process *os.Process
	exited  chan struct{}
	output  bytes.Buffer // to be read only while it is stopped
}

func (l *lab) newServer(name brokerName) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(l.data, "gannet-peers-")
	if err != nil {
		return nil, err
	}
	return &server{name: name, program: l.programs[name], core: l.brokerCore, dir: dir, port: port, address: net.JoinHostPort(loopback, port)}, nil
}

func (s *server) dataDir() string { return filepath.Join(s.dir, "data") }

// start runs the server's program with the settings of the named broker.
func (s *server) start(ctx context.Context, as brokerName, extra ...string) error {
	b := brokers[as]
	arguments, config := b.arguments(s.port, s.dataDir()), b.config
	if s.mqtt != nil {
		arguments, config = b.forMQTT(s)
	}
	arguments = append(arguments, extra...)
	if s.tls.CertFile != "" {
		arguments = append(arguments, b.tlsArguments(s.tls)...)
	}
	if s.http != "" {
		arguments = append(arguments, "--http", s.http)
	}
	if s.loops != 0 {
		arguments = append(arguments, "--loops", strconv.Itoa(s.loops))
	}
	if config += s.config; config != "" {
		path := filepath.Join(s.dir, "config")
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			return err
		}
		arguments = append(arguments, cmp.Or(b.configFlag, "--config"), path)
	}
	return s.launch(ctx, s.program, arguments...)
}

// launch returns once the broker accepts connections.
func (s *server) launch(ctx context.Context, program string, arguments ...string) error {
	command := child(ctx, "taskset", append([]string{"--cpu-list", strconv.Itoa(s.core), program}, arguments...)...)
	s.output.Reset()
	command.Stdout, command.Stderr = &s.output, &s.output
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait() // the usual end is to be killed
		close(exited)
	}()
	return s.awaitListening(ctx)
}

// child prepares a process that cannot outlive this one.
func child(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, program, arguments...)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// awaitListening looks often, because a restart is timed.
func (s *server) awaitListening(ctx context.Context) error {
	for {
		select {
		case <-s.exited: // as it does when ctx ends
			return fmt.Errorf("%s did not listen on %s: %w", s.program, s.address, cmp.Or(context.Cause(ctx), s.lastWords()))
		case <-time.After(time.Millisecond):
		}
		if conn, err := net.Dial("tcp", s.address); err == nil {
			return conn.Close()
		}
	}
}

// lastWords is for a broker that has ended by itself.
func (s *server) lastWords() error {
	const mostBytes = 2000
	said := bytes.TrimSpace(s.output.Bytes())
	return fmt.Errorf("the broker ended: %s", said[max(len(said)-mostBytes, 0):])
}

// stop kills the broker, which also keeps Redis from saving a snapshot.
func (s *server) stop() {
	if s.process != nil {
		_ = s.process.Kill() // fails only if it has ended already
		<-s.exited
	}
}

// shutDown stops the broker in good order.
func (s *server) shutDown() error {
	err := s.process.Signal(syscall.SIGTERM)
	<-s.exited
	return err
}

// remove leaves nothing for the disk to do during the next trial.
func (s *server) remove() error {
	s.stop()
	return errors.Join(os.RemoveAll(s.dir), syncDisk(filepath.Dir(s.dir)))
}

func (s *server) driver() bench.Driver {
	if s.mqtt != nil {
		return s.mqtt.driver(s.address)
	}
	if s.clustered && s.name == jetStreamName {
		return jetStreamDriver{s.address, replicatedWindow, copies}
	}
	return brokers[s.name].driver(s.address)
}

// cpuTime reads the process's CPU clock. It counts nanoseconds where /proc/PID/stat
// counts hundredths of a second, and lags by at most one scheduler tick.
func (s *server) cpuTime() (time.Duration, error) {
	const schedulerClock = 2
	clock := int32(^s.process.Pid<<3 | schedulerClock) // as clock_getcpuclockid(3) makes it
	used, err := readClock(clock)
	if err != nil || s.far == nil {
		return used, err
	}
	far, err := s.far.cpuTime()
	return used + far, err
}

func readClock(clock int32) (time.Duration, error) {
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("read a process's CPU clock: %w", err)
	}
	return time.Duration(used.Nano()), nil
}

func (s *server) residentBytes() (float64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.process.Pid))
	if err != nil {
		return 0, err
	}
	var totalPages, residentPages int
	if _, err := fmt.Sscan(string(statm), &totalPages, &residentPages); err != nil {
		return 0, fmt.Errorf("read the broker's memory: %w", err)
	}
	return float64(residentPages * os.Getpagesize()), nil
}
