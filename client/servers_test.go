package client

import (
	"slices"
	"testing"

	"github.com/gannetmq/gannet/internal/dial"
)

func addressesOf(all []dial.Server) (addresses []string) {
	for _, s := range all {
		addresses = append(addresses, s.Address)
	}
	return addresses
}

func TestWhichNodesAreLearned(t *testing.T) {
	const here, there = "127.0.0.1:2", "192.0.2.2:2"
	for _, c := range []struct {
		url, peer string
		want      []string
	}{
		{"a:1", "192.0.2.1:1", []string{there}},
		{"u:secret@a:1", "192.0.2.1:1", []string{there}},
		{"a:1," + there, "192.0.2.1:1", nil},
		{"localhost:1", "127.0.0.1:1", []string{here, there}},
		{"u:secret@localhost:1", "[::1]:1", []string{here}},
		{"gannet+tls://u:secret@localhost:1", "127.0.0.1:1", []string{here, there}},
		{"gannet://u:secret@a:1,gannet+tls://u:secret@b:1", "192.0.2.1:1", nil},
	} {
		given, err := dial.Parse(c.url)
		if err != nil {
			t.Fatal(err)
		}
		s := servers{given: given}
		if s.learn(&link{server: given[0], peer: c.peer}, []string{here, "no port", there}); !slices.Equal(addressesOf(s.learned), c.want) {
			t.Errorf("%s has learned %v, want %v", c.url, addressesOf(s.learned), c.want)
		}
	}
}

func TestTheNodeThatWasLostIsTriedLast(t *testing.T) {
	given, _ := dial.Parse("a:1,b:1")
	s, first := servers{given: given}, &link{server: given[0], peer: "192.0.2.1:1"}
	s.lose(first)
	if all, _ := s.inOrder(); !slices.Equal(all, given) {
		t.Errorf("single brokers are tried as %v", addressesOf(all))
	}
	s.inCluster = true
	s.learn(first, []string{"192.0.2.1:1", "c:1"})
	if all, _ := s.inOrder(); !slices.Equal(addressesOf(all), []string{"b:1", "c:1", "a:1", "192.0.2.1:1"}) {
		t.Errorf("nodes are tried as %v", addressesOf(all))
	}
}
