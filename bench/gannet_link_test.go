package bench_test

import (
	"testing"

	"github.com/gannetmq/gannet/bench"
	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

func TestGannetAnswersRequests(t *testing.T) {
	driver := startGannet(t)
	for _, shared := range []bool{false, true} {
		result, err := bench.Run(t.Context(), driver, brief(func(s *bench.Scenario) {
			s.Requests, s.Publishers, s.OneConnection = true, 4, shared
		}), nil)
		wantBalanced(t, result, err)
	}
}

func TestALinkedLoadCrossesTheLink(t *testing.T) {
	near, far := startGannet(t), startGannet(t)
	admin := rig.Connect(t, near.URL)
	_, err := admin.AddLink(t.Context(), client.Link{From: "here", To: "there", Remote: "gannet://" + far.URL})
	rig.Check(t, err)
	result, err := bench.Run(t.Context(), bench.Linked{Driver: near, Far: far}, brief(func(s *bench.Scenario) {
		s.Prefix, s.Pattern, s.Ahead = "here", "there", 64
	}), nil)
	wantBalanced(t, result, err)
	links, err := admin.Links(t.Context())
	rig.Check(t, err)
	if len(links) != 1 || links[0].Taken != result.Delivered {
		t.Errorf("%d were delivered, and the links are %+v", result.Delivered, links)
	}
}
