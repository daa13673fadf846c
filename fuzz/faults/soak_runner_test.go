//go:build system

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/client"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// errand is a short use of some features, which checks its own counts and leaves nothing behind.
type errand struct {
	name  string
	pause time.Duration
	run   func(*trip)
}

var errands = []errand{
	{"stream", 100 * time.Millisecond, streamToAll},
	{"any", 300 * time.Millisecond, streamToAny},
	{"channel", 300 * time.Millisecond, streamOnChannel},
	{"large", time.Second, streamLarge},
	{"jam", time.Second, jamReceivers},
	{"request", 100 * time.Millisecond, askAndAnswer},
	{"durable", 200 * time.Millisecond, keepForDurable},
	{"replay", 300 * time.Millisecond, retainAndReplay},
	{"poison", 300 * time.Millisecond, poisonQueue},
	{"litter", 100 * time.Millisecond, dropLitter},
	{"user", 2 * time.Second, hireAndDismiss},
	{"mqtt", 200 * time.Millisecond, resumeMQTTSession},
	{"will", 300 * time.Millisecond, leaveWill},
	{"mqtt-jam", time.Second, jamMQTTReceiver},
	{"scrape", time.Second, scrape},
	{"backup", 10 * time.Second, backUp},
}

// runner repeats one errand for a spell.
type runner struct {
	soak   *soak
	spell  *spell
	random *rand.Rand
	// residents last as long as the spell, and so show what a connection gathers.
	residents [2]*client.Conn
}

func (r *runner) repeat(e errand, count *atomic.Int64) {
	for n := 0; !r.spell.over.Load() && r.spell.ctx.Err() == nil; n++ {
		t := &trip{TB: r.soak.t, runner: r, name: fmt.Sprintf("%s-%d-%d", e.name, r.soak.spells, n)}
		if failure := t.attempt(e.run); failure == "" {
			count.Add(1)
		} else if !r.spell.doomed.Load() && r.spell.ctx.Err() == nil {
			r.soak.t.Errorf("%s: %s", t.name, failure)
			break
		}
		for end := time.Now().Add(e.pause); time.Now().Before(end) && !r.spell.over.Load(); {
			time.Sleep(50 * time.Millisecond)
		}
	}
	for _, c := range r.residents {
		if c != nil {
			_ = c.Close() // a kill may have broken it
		}
	}
}

// trip is one run of an errand. It stands in for the test, so that a kill can
// excuse its failure, and so that what the rig opens for it goes when it ends.
type trip struct {
	testing.TB
	*runner
	ctx context.Context
	// name has never been used before.
	name     string
	failure  string
	cleanups []func()
}

func (t *trip) Cleanup(f func())                  { t.cleanups = append(t.cleanups, f) }
func (t *trip) Fatalf(format string, args ...any) { t.Fatal(fmt.Sprintf(format, args...)) }

func (t *trip) Fatal(args ...any) {
	t.failure = fmt.Sprint(args...)
	runtime.Goexit()
}

func (t *trip) attempt(run func(*trip)) (failure string) {
	ctx, cancel := context.WithTimeout(t.spell.ctx, rig.Patience)
	defer cancel()
	t.ctx = ctx
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		run(t)
	}()
	<-ended
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
	return t.failure
}

func pick[T any](t *trip, choices ...T) T { return choices[t.random.IntN(len(choices))] }

// url is that of any node, over one of some schemes.
func (t *trip) url(user string, schemes []string) string {
	return urlOf(pick(t, schemes...), user, pick(t, t.spell.entrances...).native)
}

func (t *trip) dial(url string) *client.Conn {
	c, err := client.Connect(t.ctx, url, t.soak.options(url, client.NoReconnect())...)
	rig.Check(t, err)
	return c
}

// newcomer returns a client that leaves with the trip.
func (t *trip) newcomer(user string, schemes ...string) *client.Conn {
	c := t.dial(t.url(user, schemes))
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// resident returns a client that is not over UDP, which may lose a message. The first is an administrator's.
func (t *trip) resident(i int) *client.Conn {
	if t.residents[i] == nil {
		t.residents[i] = t.dial(t.url([]string{administrator, worker}[i], schemes[:2]))
	}
	return t.residents[i]
}

func (t *trip) subscribe(c *client.Conn, pattern string, handler client.Handler, options ...client.SubscribeOption) *client.Subscription {
	sub, err := c.Subscribe(t.ctx, pattern, handler, options...)
	rig.Check(t, err)
	return sub
}
