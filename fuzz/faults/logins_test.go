//go:build system

package faults

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

var leastUsers = flag.Int("users", 200, "the least number of users in the crowd of logins")

// It is not parallel, because other tests starting and ending would change the latency.
func TestACrowdOfLoginsGetsInAndDelaysNoFeed(t *testing.T) {
	dir := t.TempDir()
	users := addUsers(t, dir)
	broker, address := serveOn(t, dir)
	url := func(name, password string) string { return "gannet://" + name + ":" + password + "@" + address }
	feed := newSteadyFeed(t, url(userName(0), passwordOf(0)))

	// The library hides "busy" by trying again, so raw clients ask as well, once each.
	probes := make([]*rig.Raw, min(users, crowdSize/4))
	for n := range probes {
		probes[n] = rig.Dial(t, address)
		probes[n].Send(greeting(userName(n), passwordOf(n)))
	}
	const wrongPassword, unknownUser, kinds = 1, 2, 19 // a prime, so that each user has both right and wrong ones
	failures := connectCrowd(t, feed, func(n int) string {
		switch user := n % users; n % kinds {
		case wrongPassword:
			return url(userName(user), fmt.Sprint("guess", n))
		case unknownUser:
			return url(userName(users+n), passwordOf(user))
		default:
			return url(userName(user), passwordOf(user))
		}
	})

	for n, err := range failures {
		if kind := n % kinds; kind != wrongPassword && kind != unknownUser {
			rig.Check(t, err)
		} else if !errors.Is(err, client.ErrLogin) || errors.Is(err, client.ErrLoginBusy) || err.Error() != failures[wrongPassword].Error() {
			t.Fatalf("login %d, which is wrong, got %v, and the first such got %v", n, err, failures[wrongPassword])
		}
	}
	busy := countBusy(t, probes)
	t.Logf("of %d users' first logins, %d were told that the broker is busy", len(probes), busy)
	if busy == 0 || !strings.Contains(broker.log(), "putting logins off") {
		t.Error("want some, and a line in the log")
	}
	checkPeakMemory(t, broker, crowdBytes) // a hash takes 19 MiB
}

// connectCrowd connects all at once, beside a feed, and returns what each Connect did. Those that get in stay.
func connectCrowd(t *testing.T, feed *steadyFeed, urlOf func(n int) string) []error {
	t.Helper()
	var (
		failures = make([]error, crowdSize)
		answered atomic.Int64
		crowd    sync.WaitGroup
	)
	t.Cleanup(crowd.Wait)
	for n := range crowdSize {
		crowd.Go(func() {
			c, err := client.Connect(t.Context(), urlOf(n))
			failures[n] = err
			if answered.Add(1); err == nil {
				<-t.Context().Done()
				_ = c.Close()
			}
		})
	}
	feed.keepsItsLatencyUntil(t, func() bool { return answered.Load() == crowdSize })
	return failures
}

func userName(n int) string   { return fmt.Sprint("user", n) }
func passwordOf(n int) string { return fmt.Sprint("secret", n) }

// addUsers adds so many that hashing all their passwords takes twice as long as a login waits for its turn.
func addUsers(t *testing.T, dir string) (count int) {
	t.Helper()
	accounts, err := engine.OpenAccounts(dir)
	rig.Check(t, err)
	for began := time.Now(); count < *leastUsers || time.Since(began) < 6*time.Second; count++ {
		user := codec.User{Name: userName(count), Read: codec.AllowAll(), Write: codec.AllowAll()}
		rig.Check(t, accounts.AddUser(t.Context(), user, passwordOf(count)))
	}
	rig.Check(t, accounts.Close())
	return count
}

// countBusy reads the answers to right passwords.
func countBusy(t *testing.T, probes []*rig.Raw) (busy int) {
	t.Helper()
	for _, probe := range probes {
		if answer := probe.Next(); answer == nil {
			t.Fatal("a login got no answer")
		} else if answer.Type() != codec.TypeWelcome {
			if _, refusal, err := codec.ParseError(answer); err != nil || refusal.Code != codec.CodeLoginBusy {
				t.Fatalf("a right password got %v, %v", refusal, err)
			}
			busy++
		}
	}
	return busy
}
