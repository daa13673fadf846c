package main

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
)

func TestNATSAnswersRequestsAndCarriesALoadFromALeafNode(t *testing.T) {
	program, err := findProgram("nats-server")
	if err != nil {
		t.Skip(err)
	}
	requests, wildcard := requestLoad(4, 16, true), load(1, 1, 16)
	requests.Warmup, wildcard.Warmup, wildcard.Subjects, wildcard.Ahead = 0, 0, 10, 256
	for name, trial := range map[string]trial{"requests": stream(requests), "leaf": acrossLink(wildcard)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := testLab(t, map[brokerName]string{natsName: program})
			l.duration, l.round = 200*time.Millisecond, 1 // which counts no allocations
			if _, err := l.try(t.Context(), scenario{trial: trial}, natsName); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestTheIdleLinksTakeNoneOfTheLoad(t *testing.T) {
	var sources codec.Rules
	for _, link := range idleLinks() {
		if err := link.Check(); err != nil {
			t.Fatal(err)
		}
		sources.Allow = append(sources.Allow, link.From)
	}
	filter, err := sources.Compile()
	if err != nil {
		t.Fatal(err)
	}
	feed := onFeed(manySubjectsLoad())
	feed.Subjects = 1000
	for _, subject := range slices.Concat(topicLoad().SubjectNames(), feed.SubjectNames(), []string{feedSubject}) {
		if filter.Allows(codec.AppendSubject(nil, subject)) {
			t.Fatalf("a link takes %s", subject)
		}
	}
}
