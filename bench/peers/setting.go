package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// setting describes when, where and on what the figures were measured.
func (l *lab) setting(p part, entrants []brokerName) string {
	versions := make([]string, len(entrants))
	for i, name := range entrants {
		versions[i] = brokers[name].describe(l.programs[name])
	}
	clients := strings.Join(clientVersions(), ", ")
	if p == mqttPart {
		clients = "bench/peers/rawmqtt for all brokers"
	}
	disk, broker := medians(l.probes), "the broker"
	if p == clusterPart {
		broker = "all nodes on one disk and, without TLS,"
	}
	return fmt.Sprintf("- Date: %s\n- Machine: %s\n- Disk: a small append and its fsync take %s µs; large ones write %s MB/s\n"+
		"- Brokers: %s\n- Clients: %s; built with %s\n"+
		"- Method: loopback, %s on one core and the load on another; windows of %v; rounds: %d. "+
		"Figures are medians, but messages lost and disconnections are those of the worst round.\n",
		time.Now().Format(time.DateOnly), machine(), number(disk[fsyncTime]), number(disk[megabytes]), strings.Join(versions, ", "),
		clients, runtime.Version(), broker, l.duration, l.rounds)
}

var modelName = regexp.MustCompile(`model name\s*: (.+)`)

// machine leaves out whatever the system will not tell.
func machine() string {
	processor := runtime.GOARCH
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if match := modelName.FindSubmatch(info); match != nil {
			processor = string(match[1])
		}
	}
	facts := []string{processor, fmt.Sprintf("%d cores", runtime.NumCPU())}
	if info := new(unix.Sysinfo_t); unix.Sysinfo(info) == nil {
		facts = append(facts, humanize.IBytes(uint64(float64(info.Totalram)*float64(info.Unit))))
	}
	if name := new(unix.Utsname); unix.Uname(name) == nil {
		release, _, _ := strings.Cut(unix.ByteSliceToString(name.Release[:]), "-")
		facts = append(facts, "Linux "+release)
	}
	return strings.Join(facts, ", ")
}

func clientVersions() (versions []string) {
	clients := []string{"github.com/nats-io/nats.go", "github.com/redis/go-redis/v9", "github.com/eclipse/paho.mqtt.golang"}
	build, known := debug.ReadBuildInfo()
	if !known {
		return nil
	}
	for _, module := range build.Deps {
		if slices.Contains(clients, module.Path) {
			versions = append(versions, strings.TrimPrefix(module.Path, "github.com/")+" "+module.Version)
		}
	}
	return versions
}
