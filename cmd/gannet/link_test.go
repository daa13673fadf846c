package main

import (
	"testing"

	"github.com/gannetmq/gannet/client"
)

// A link that remove fails to find in the list would lose its backlog without a question.
func TestALinkIsFoundByItsEndsAlone(t *testing.T) {
	listed := client.LinkInfo{Link: client.Link{From: "a", To: "b", Remote: "gannet+tls://relay@hub:7420/acme/trading"}}
	for remote, want := range map[string]bool{
		"HUB/acme/trading/":                  true,
		"gannet://ann:hush@hub/acme/trading": true,
		"hub/acme/Trading":                   false,
		"hub:7421/acme/trading":              false,
	} {
		if got := parse(t, "link", "remove", "a", "b", "--remote", remote).Link.Remove.Ends.areThoseOf(listed); got != want {
			t.Errorf("%s: got %v", remote, got)
		}
	}
}
