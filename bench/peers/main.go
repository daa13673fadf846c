// Command peers measures Gannet beside NATS, JetStream, Redis and Mosquitto.
//
// It starts each broker on loopback with default settings, on one core, and runs
// the same load against it from another core through the broker's usual Go
// client. The MQTT scenarios have one client for all brokers, and tune the peers.
// It needs Linux, for taskset, chrt and /proc.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Gannet        string         `default:"gannet" placeholder:"PATH" help:"The gannet binary."`
	NATS          string         `name:"nats" default:"nats-server" placeholder:"PATH" help:"The nats-server binary."`
	Docs          string         `type:"existingdir" placeholder:"DIR" help:"Write the results into DIR/performance.md and DIR/performance.svg. With --only ^net-, ^fed-, ^mqtt-, ^http- or ^cluster-, the other results stay."`
	Only          *regexp.Regexp `placeholder:"REGEXP" help:"Run only the scenarios whose names match."`
	List          bool           `help:"List the scenarios and exit."`
	Brokers       []brokerName   `enum:"${brokers}" default:"${brokers}" help:"The brokers to run."`
	Rounds        int            `default:"3" help:"How often to run each scenario; results are medians."`
	Duration      time.Duration  `default:"1s" help:"The measured window of each run. A jam always takes 4s."`
	Ahead         int            `placeholder:"N" help:"Let the load get N messages ahead of the slowest subscriber, to see how much the default matters."`
	Shrink        int            `default:"1" placeholder:"N" help:"Divide the messages and durables of each backlog, and the length of the long run, by N, for a quick look."`
	Data          string         `type:"existingdir" default:"/var/tmp" env:"TMPDIR" placeholder:"DIR" help:"Where to make the brokers' data directories. It must be on a disk. Default: /var/tmp."`
	CPUProfile    string         `name:"cpuprofile" type:"path" placeholder:"FILE" help:"Write a CPU profile of the load."`
	BrokerProfile string         `type:"path" placeholder:"FILE" help:"Write a CPU profile of Gannet in its last run. The engine is then the one built into this program."`
}

// Validate is called by kong.
func (o options) Validate() error {
	if o.Rounds < 1 {
		return fmt.Errorf("--rounds is %d: it must be at least 1", o.Rounds)
	}
	if o.Shrink < 1 {
		return fmt.Errorf("--shrink is %d: it must be at least 1", o.Shrink)
	}
	if (o.Ahead != 0 || o.Shrink != 1 || o.BrokerProfile != "") && o.Docs != "" {
		return errors.New("the docs hold the results of the default load: leave out --ahead, --shrink and --broker-profile, or --docs")
	}
	if len(o.scenarios()) == 0 {
		return fmt.Errorf("--only %q matches no scenario: see --list", o.Only)
	}
	if o.Docs != "" {
		return checkWholeParts(o.scenarios())
	}
	return nil
}

func (o options) scenarios() (chosen []scenario) {
	for _, s := range scenarios() {
		if o.Only == nil || o.Only.MatchString(s.name) {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

func main() {
	log.SetFlags(0)
	playRole()
	var o options
	command := kong.Parse(&o, kong.Description("Measure Gannet beside NATS, JetStream, Redis and Mosquitto."),
		kong.Vars{"brokers": "gannet,nats,redis,mosquitto,jetstream,jetstream-always"})
	command.FatalIfErrorf(run(o))
}

func run(o options) error {
	if o.List {
		for _, s := range o.scenarios() {
			fmt.Printf("%-29s%s\n", s.name, s.title)
		}
		return nil
	}
	brokerCore, err := pinLoad()
	if err != nil {
		return err
	}
	lab, err := newLab(o, brokerCore)
	if err != nil {
		return err
	}
	if o.Docs != "" {
		// Better to hear of a missing marker now than after the measuring.
		if _, err := readPage(o.Docs); err != nil {
			return err
		}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	outcomes, err := profiled(o.CPUProfile, func() ([]outcome, error) { return lab.compare(ctx, o.scenarios()) })
	if err != nil {
		return err
	}
	reports := lab.reports(outcomes)
	for _, part := range slices.Sorted(maps.Keys(reports)) {
		fmt.Println(reports[part].markdown())
	}
	if o.Docs == "" {
		return nil
	}
	return writeDocs(o.Docs, reports)
}

// profiled runs measure, under the CPU profiler if a path is given.
func profiled(path string, measure func() ([]outcome, error)) ([]outcome, error) {
	if path == "" {
		return measure()
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := pprof.StartCPUProfile(file); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	outcomes, err := measure()
	pprof.StopCPUProfile()
	return outcomes, errors.Join(err, file.Close())
}
