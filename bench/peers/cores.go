package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// pinLoad confines this process, which is the load, and its children to one core.
// It returns another core, for the brokers.
func pinLoad() (brokerCore int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, fmt.Errorf("list the cores: %w", err)
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if len(cores) < 2 {
		return 0, errors.New("the comparison needs two cores, one for the broker and one for the load")
	}
	runtime.GOMAXPROCS(1)
	pin := exec.Command("taskset", "--all-tasks", "--cpu-list", "--pid", strconv.Itoa(cores[1]), strconv.Itoa(os.Getpid()))
	if output, err := pin.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("pin the load: taskset: %w: %s", err, output)
	}
	return cores[0], nil
}
