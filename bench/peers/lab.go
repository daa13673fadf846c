package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	// trialTimeout is how long a trial may take beyond its measured window.
	trialTimeout = time.Minute
	// ballastBytes stands in for an application's own heap. With next to none, Go
	// collects every few megabytes, which costs clients that allocate for each
	// message, such as NATS's, up to a third of their speed.
	ballastBytes = 32 << 20
)

// A lab runs scenarios.
type lab struct {
	brokers    []brokerName
	programs   map[brokerName]string
	brokerCore int
	rounds     int
	round      int // that is under way, from 0
	duration   time.Duration
	ahead      int // 0 leaves it to the scenario
	shrink     int
	data       string // where the brokers' directories are made
	// brokerProfile is the file for Gannet's CPU profile, unless "".
	brokerProfile string
	// yielding starts a program that runs only while its core has nothing else to do.
	yielding []string
	probes   []figures // of the disk
	// credentials is nil until a scenario needs TLS.
	credentials *credentials
	// declared is nil until a scenario needs topics. It is stopped, and has them in its data directory.
	declared *server
}

// An outcome is how the brokers did in a scenario. One that was not run is in
// neither map.
type outcome struct {
	scenario scenario
	scores   map[brokerName]figures
	failures map[brokerName]error
}

func newLab(o options, brokerCore int) (*lab, error) {
	programs := map[brokerName]string{
		gannetName: o.Gannet, natsName: o.NATS, redisName: "redis-server", mosquittoName: "mosquitto",
		jetStreamName: o.NATS, syncedName: o.NATS,
	}
	for _, name := range o.Brokers {
		var err error
		if programs[name], err = findProgram(programs[name]); err != nil {
			return nil, err
		}
	}
	l := &lab{
		brokers: o.Brokers, programs: programs, brokerCore: brokerCore, rounds: o.Rounds, duration: o.Duration,
		ahead: o.Ahead, shrink: o.Shrink, data: o.Data, brokerProfile: o.BrokerProfile, yielding: []string{"chrt", "--idle", "0"},
	}
	if err := requireDisk(l.data); err != nil {
		return nil, err
	}
	_, err := l.probeDisk()
	return l, err
}

// shrunk is the size that a backlog has in this run.
func (l *lab) shrunk(count int) int { return max(count/l.shrink, 1) }

func (l *lab) compare(ctx context.Context, scenarios []scenario) (outcomes []outcome, err error) {
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	defer func() {
		if l.declared != nil {
			err = errors.Join(err, l.declared.remove())
		}
	}()
	for _, s := range scenarios {
		entrants := slices.DeleteFunc(slices.Clone(l.brokers), func(name brokerName) bool { return !s.admits(name) })
		if len(entrants) > 0 {
			outcomes = append(outcomes, l.contest(ctx, s, entrants))
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	return outcomes, nil
}

// contest has the brokers take turns, each round starting with a different one,
// so that a slow spell of the machine does not fall on one broker. A broker that
// fails any round has failed the scenario.
func (l *lab) contest(ctx context.Context, s scenario, entrants []brokerName) outcome {
	o := outcome{s, map[brokerName]figures{}, map[brokerName]error{}}
	rounds := l.rounds
	if s.once {
		rounds = 1
	}
	scored := map[brokerName][]figures{}
	for round := range rounds {
		for turn := range entrants {
			name := entrants[(round+turn)%len(entrants)]
			if o.failures[name] != nil {
				continue
			}
			l.round = round
			figures, err := l.try(ctx, s, name)
			if err != nil {
				o.failures[name] = err
				delete(scored, name)
				log.Printf("%-22s %-16s failed: %v", s.name, name, err)
				continue
			}
			scored[name] = append(scored[name], figures)
			log.Printf("%-22s %-16s %s", s.name, name, s.summary(figures))
		}
	}
	for name, rounds := range scored {
		o.scores[name] = medians(rounds)
	}
	return o
}

func (l *lab) try(ctx context.Context, s scenario, name brokerName) (_ figures, err error) {
	// One trial may first run others, to find the rate that it is to offer.
	limit := trialTimeout + s.extraTime + time.Duration(l.rounds+1)*l.duration
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not finished after %v", limit))
	defer cancel()
	server, err := l.newServer(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, server.remove()) }()
	if server.mqtt = s.mqtt; name == gannetName {
		if server.loops = s.loops; l.brokerProfile != "" {
			s.trial = profilingGannet(l.brokerProfile, s.trial)
		}
	}
	if err := server.start(ctx, name); err != nil {
		return nil, err
	}
	// No client should pay for the garbage of the one before. It takes two
	// collections to empty a sync.Pool.
	runtime.GC()
	runtime.GC()
	return s.trial(ctx, l, server)
}

func (s scenario) summary(f figures) string {
	var parts []string
	for _, row := range s.rows {
		if value, measured := f[row.metric]; measured {
			parts = append(parts, fmt.Sprintf("%s: %s", row.metric, number(value)))
		}
	}
	return strings.Join(parts, "; ")
}
