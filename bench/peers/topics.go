package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
)

const (
	topicSection section = "With 10,000 topics and 1,000 links"

	topicCount, linkCount = 10_000, 1_000
)

func topicScenarios() []scenario {
	stored := onFeed(storedLoad(1, 128))
	stored.Backlog = true
	unchanged := atLeast(0.95)
	return []scenario{
		amidTopics("fed-topics-1to1", "On others: 1→1, 128 B", onFeed(oneToOneLoad()), noAllocations, unchanged),
		amidTopics("fed-topics-subjects", "On others: 1→3, 100,000 subjects, churn", onFeed(manySubjectsLoad()), noAllocations, unchanged),
		amidTopics("fed-topics-stored", "On others: persistent, pipelined, 128 B", stored, rareAllocations, unchanged),
		amidTopics("fed-topics-own", "On the topics' 10,000 subjects: 1→1, 128 B", topicLoad(), noAllocations),
	}
}

// topicLoad visits the subjects that the topics are named for. They share their first level with the feed.
func topicLoad() bench.Scenario {
	s := load(1, 1, 128)
	s.Prefix, s.Pattern, s.Subjects = "md.fx", "md.fx.>", topicCount
	return s
}

// idleLinks take none of the load, but start as its subjects do, and a third have a
// wildcard where those part from the topics.
func idleLinks() []client.Link {
	forms := []string{"md.fut.%d.quotes", "md.opt.%d.>", "md.*.%d.halts"}
	links := make([]client.Link, linkCount)
	for n := range links {
		from := fmt.Sprintf(forms[n%len(forms)], n)
		links[n] = client.Link{From: from, To: "copy." + from}
	}
	return links
}

// amidTopics compares a broker that has topics and links with the same program without.
func amidTopics(name, title string, load bench.Scenario, allocated target, share ...target) scenario {
	trial := paired(func(ctx context.Context, l *lab, bare, s *server) (figures, error) {
		if err := l.startWithTopics(ctx, s); err != nil {
			return nil, err
		}
		// Topics keep their namespace, and so its cached routes, from turn to turn. This does that for the
		// other broker, which would otherwise cache them anew in the very order in which each turn visits them.
		resident, err := client.Connect(ctx, bare.address, client.NoReconnect())
		if err != nil {
			return nil, err
		}
		defer func() { _ = resident.Close() }() // it has published nothing
		amid := setup{s, s.driver(), load}
		scored, err := l.inShortTurns(ctx, 4, setup{bare, bare.driver(), load}, amid)
		if err != nil {
			return nil, err
		}
		return l.addAllocationsOnce(ctx, amid, scored[1].beside(scored[0], publishRate, bareRate))
	})
	return scenario{
		name: name, title: title, section: topicSection, brokers: []brokerName{gannetName}, extraTime: trialTimeout, trial: trial,
		rows: []row{show(publishRate), show(bareRate), show(shareOfRate, share...), show(sharePerCPU), show(allocations, allocated)},
	}
}

// startWithTopics makes them once and then copies them, as each takes an fsync.
func (l *lab) startWithTopics(ctx context.Context, s *server) (err error) {
	if l.declared == nil {
		if l.declared, err = l.newServer(gannetName); err != nil {
			return err
		}
		if err := l.declared.start(ctx, gannetName); err != nil {
			return err
		}
		err = administer(ctx, l.declared, func(conn *client.Conn) error { return declare(ctx, conn) })
		if err = errors.Join(err, l.declared.shutDown()); err != nil {
			return err
		}
	}
	if err := os.CopyFS(s.dataDir(), os.DirFS(l.declared.dataDir())); err != nil {
		return err
	}
	if err := s.start(ctx, gannetName); err != nil {
		return err
	}
	return administer(ctx, s, func(conn *client.Conn) error { return checkDeclared(ctx, conn) })
}

func checkDeclared(ctx context.Context, conn *client.Conn) error {
	topics, err := conn.Topics(ctx)
	if err != nil {
		return err
	}
	links, err := conn.Links(ctx)
	if err == nil && (len(topics) != topicCount || len(links) != linkCount) {
		return fmt.Errorf("the broker has %d topics and %d links, not %d and %d", len(topics), len(links), topicCount, linkCount)
	}
	return err
}

func declare(ctx context.Context, conn *client.Conn) error {
	for _, subject := range topicLoad().SubjectNames() {
		if err := conn.CreateTopic(ctx, client.Topic{Name: subject, TTL: time.Hour, Eviction: client.EvictionHigh}); err != nil {
			return err
		}
	}
	for _, link := range idleLinks() {
		if _, err := conn.AddLink(ctx, link); err != nil {
			return err
		}
	}
	return nil
}
