package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/gannetmq/gannet/bench"
	"golang.org/x/sys/unix"
)

const startTimeout = 10 * time.Second

// A server is a running broker.
type server struct {
	name    brokerName
	program string
	address string
	process *os.Process
	exited  chan struct{}
}

// startServer returns once the broker accepts connections.
func startServer(ctx context.Context, name brokerName, program string, core int, extra ...string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	arguments := slices.Concat([]string{"--cpu-list", strconv.Itoa(core), program}, brokers[name].arguments(port), extra)
	command := child(ctx, "taskset", arguments...)
	var output bytes.Buffer
	command.Stdout, command.Stderr = &output, &output
	if err := command.Start(); err != nil {
		return nil, err
	}
	s := &server{name, program, net.JoinHostPort(loopback, port), command.Process, make(chan struct{})}
	go func() {
		_ = command.Wait() // the usual end is to be killed
		close(s.exited)
	}()
	if err := s.awaitListening(); err != nil {
		s.stop()
		return nil, fmt.Errorf("%w: %s", err, bytes.TrimSpace(output.Bytes()))
	}
	return s, nil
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

func (s *server) awaitListening() error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case <-s.exited:
			return fmt.Errorf("%s ended at once", s.program)
		case <-time.After(10 * time.Millisecond):
		}
		if conn, err := net.Dial("tcp", s.address); err == nil {
			return conn.Close()
		}
	}
	return fmt.Errorf("%s is not listening on %s after %v", s.program, s.address, startTimeout)
}

// stop kills the broker, which also keeps Redis from saving a snapshot.
func (s *server) stop() {
	_ = s.process.Kill() // fails only if it has ended already
	<-s.exited
}

func (s *server) driver() bench.Driver { return brokers[s.name].driver(s.address) }

// cpuTime reads the process's CPU clock. It counts nanoseconds where /proc/PID/stat
// counts hundredths of a second, and lags by at most one scheduler tick.
func (s *server) cpuTime() (time.Duration, error) {
	const schedulerClock = 2
	clock := int32(^s.process.Pid<<3 | schedulerClock) // as clock_getcpuclockid(3) makes it
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("read the broker's CPU clock: %w", err)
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
