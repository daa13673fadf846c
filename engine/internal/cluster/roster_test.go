package cluster

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// shares counts what each node that stays holds, and leads.
func shares(r *roster) (held, led load) {
	held, led = load{}, load{}
	for _, id := range r.staying() {
		held[id], led[id] = 0, 0
	}
	for _, holders := range r.Placement {
		led[holders[0]]++
		for _, id := range holders {
			held[id]++
		}
	}
	return held, led
}

func spread(l load) int {
	counts := slices.Sorted(maps.Values(l))
	return counts[len(counts)-1] - counts[0]
}

// placeAgain returns how many copies must be made for what has changed.
func placeAgain(r *roster) (made int) {
	var before [][]mesh.ID
	for _, holders := range r.Placement {
		before = append(before, slices.Clone(holders))
	}
	r.place()
	for i, holders := range r.Placement {
		made += len(without(holders, before[i]))
	}
	return made
}

func TestPlacementIsEvenAndMovesLittle(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		r := &roster{Topology: codec.Topology(rapid.IntRange(0, 2).Draw(t, "topology")), Placement: make([][]mesh.ID, 1)}
		if r.Topology != codec.Replicated {
			r.Placement = make([][]mesh.ID, rapid.IntRange(1, codec.MaxPartitions).Draw(t, "partitions"))
		}
		join := func(t *rapid.T) {
			id, _ := r.add(presence{})
			made := placeAgain(r)
			if held, _ := shares(r); made != held[id] {
				t.Fatalf("%d copies were made, and the new node has %d", made, held[id])
			}
		}
		join(t)
		t.Repeat(map[string]func(*rapid.T){
			"join": join,
			"drain": func(t *rapid.T) {
				if len(r.staying()) == 1 {
					t.Skip()
				}
				id := rapid.SampledFrom(r.staying()).Draw(t, "node")
				held, _ := shares(r)
				r.member(id).Draining = true
				if made := placeAgain(r); made > 2*held[id] {
					t.Fatalf("%d copies were made for the %d of a node", made, held[id])
				}
			},
			"": func(t *rapid.T) {
				nodes := r.staying()
				want := map[codec.Topology]int{codec.PartitionReplica: min(3, len(nodes)), codec.Replicated: len(nodes), codec.Partitioned: 1}[r.Topology]
				for _, holders := range r.Placement {
					if len(holders) != want || len(without(nodes, holders)) != len(nodes)-want {
						t.Fatalf("a partition is on %v, and the nodes are %v", holders, nodes)
					}
				}
				if held, led := shares(r); spread(held) > 1 || spread(led) > 1 {
					t.Fatalf("the nodes hold %v, and lead %v: %v", held, led, r.Placement)
				}
				before, _ := json.Marshal(r)
				r.place()
				if after, _ := json.Marshal(r); !slices.Equal(before, after) {
					t.Fatal("placing twice has changed something")
				}
			},
		})
	})
}

func TestIDsRiseAndTheirLowBytesDiffer(t *testing.T) {
	r := new(roster)
	for range MaxNodes {
		_, _ = r.add(presence{})
	}
	if id, err := r.add(presence{}); err == nil {
		t.Fatalf("node %d is one too many", id)
	}
	r.Members = slices.Delete(r.Members, 6, 7)
	if id, err := r.add(presence{}); id != 256+7 || err != nil {
		t.Errorf("in place of node 7 there is node %d, %v", id, err)
	}
	if !r.hasRemoved(7) || r.hasRemoved(8) || r.hasRemoved(300) {
		t.Error("only node 7 has been removed")
	}
	if voters := r.catalogVoters(); !slices.Equal(voters, []mesh.ID{1, 2, 3, 4, 5}) || len(r.catalogLearners()) != MaxNodes-len(voters) {
		t.Errorf("the voters are %v", voters)
	}
}

func TestANodeThatIsStartingIsNotTakenForDrained(t *testing.T) {
	r := &roster{Members: []member{{ID: 1}, {ID: 2, Draining: true}}, Placement: [][]mesh.ID{{1}}}
	leader := report{Serving: true, Groups: map[replica.GroupID]groupReport{
		replica.CatalogGroup: {Leading: true, Members: []replica.MemberStatus{{Node: 1, Voter: true}, {Node: 2}}},
	}}
	for serving, want := range map[bool][]string{false: {"partition 0 has no leader"}, true: nil} {
		if left := (reports{1: leader, 2: {Serving: serving}}).dependents(2, r); !slices.Equal(left, want) {
			t.Errorf("a node without open copies that serves (%t) waits for %q", serving, left)
		}
	}
}

func FuzzRoster(f *testing.F) {
	const members = `{"cluster":"C","topology":"partition-replica","last_id":4,"members":[{"id":1,"address":"a"},{"id":2,"draining":true},{"id":4}],`
	for _, placement := range []string{`[[1,4],[4,1]]`, `[]`, `[[]]`, `[[1,1]]`, `[[2,3]]`} {
		f.Add([]byte(members + `"placement":` + placement + `}`))
	}
	f.Add([]byte(`{"members":[],"placement":[[1]]}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := parseRoster(text)
		if err != nil {
			return
		}
		for group, voters := range r.voters {
			if len(voters) == 0 || len(r.Placement) == 0 || len(r.Placement) > codec.MaxPartitions {
				t.Fatalf("accepted %+v, in which %s is on %v", r, group, voters)
			}
		}
		r.place()
		text, _ = json.Marshal(r)
		if again, err := parseRoster(text); err != nil || !reflect.DeepEqual(again, r) {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
	})
}

func FuzzIdentity(f *testing.F) {
	f.Add([]byte(`{"cluster":"C","node":1,"partitions":8,"peers":{"1":"127.0.0.1:7422"},"founding":"replicated"}`))
	f.Add([]byte(`{"cluster":"C","node":256,"partitions":65,"peers":{"256":"a"}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		id, err := parseIdentity(text)
		if err != nil {
			return
		}
		if byte(id.Node) == 0 || id.Partitions < 1 || id.Partitions > codec.MaxPartitions {
			t.Fatalf("accepted %+v", id)
		}
		text, _ = json.Marshal(id)
		if again, err := parseIdentity(text); err != nil || !reflect.DeepEqual(again, id) {
			t.Fatalf("%+v came back as %+v, %v", id, again, err)
		}
	})
}
