//go:build system

package faults

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gannetmq/gannet/fuzz/rig"
	"github.com/gannetmq/gannet/fuzz/rig/mqtttest"
)

func TestMQTTAcknowledgedMessagesSurviveKillsInEveryPhase(t *testing.T) {
	survive(t, everyPhase(false), false, startMQTTLoad)
}

func TestMQTTAcknowledgedMessagesSurvivePowerCutsInEveryPhase(t *testing.T) {
	survive(t, everyPhase(true), false, startMQTTLoad)
}

// mqttLoad is a workload of stored sessions, which publish at QoS 1 and 2 in both versions.
//
// The followers are in the middle of receiving at a crash. As they would hide the
// loss of what they already have, a further session is read only after each crash.
type mqttLoad struct {
	t    *testing.T
	site *site

	kept []*sender
	// litter is owed to nobody, and keeps the store cleaning up.
	litter     *sender
	publishers sync.WaitGroup
	halted     atomic.Bool

	followers     []*receiver
	stopFollowers []func()
	away          *receiver
}

func startMQTTLoad(s *site) workload {
	t, address := s.t, reserveAddress(s.t)
	s.flags = append(slices.Clip(s.flags), "--mqtt", address)
	l := &mqttLoad{t: t, site: s.start()}
	var d mqtttest.Dialer
	for _, v := range mqttVersions {
		d = mqtttest.Dialer{Addr: address, Version: v}
		follower := newReceiver(newSession(t, d, fmt.Sprintf("follower%d", v), "kept/#"))
		l.followers, l.stopFollowers = append(l.followers, follower), append(l.stopFollowers, follower.follow())
		for _, qos := range []byte{1, 2} {
			l.kept = append(l.kept, &sender{session: newSession(t, d, fmt.Sprintf("kept/%d/%d", v, qos)), qos: qos, size: 128, window: 16})
		}
	}
	l.kept = append(l.kept, &sender{session: newSession(t, d, "kept/large"), qos: 2, size: 10 * kib, window: 1})
	l.litter = &sender{session: newSession(t, d, "litter"), qos: 1, size: 8 * kib, window: 16}
	l.away = newReceiver(newSession(t, d, "away", "kept/#"))
	t.Cleanup(l.publishers.Wait)
	return l
}

func (l *mqttLoad) begin() {
	l.halted.Store(false)
	for _, s := range append(l.kept, l.litter) {
		l.publishers.Go(func() { s.keep(l.t.Context(), func(c *mqtttest.Client) error { return s.talk(c, &l.halted) }) })
	}
}

func (l *mqttLoad) halt() (open int) {
	l.halted.Store(true)
	for _, s := range l.kept {
		open += int(s.open.Load())
	}
	return open
}

func (l *mqttLoad) settle() {
	if l.publishers.Wait(); l.t.Failed() {
		l.t.FailNow()
	}
}

func (l *mqttLoad) audit() {
	l.t.Helper()
	defer l.away.follow()()
	observer := l.site.connect()
	for _, r := range append(l.followers, l.away) {
		awaitSettled(l.t, observer, "$mqtt/anonymous/"+r.id)
		for _, s := range l.kept {
			if found := s.audit(r.of(s)); len(found) > 0 {
				l.t.Fatalf("of %d messages on %s to %s: %v", len(s.steps), s.id, r.id, found)
			}
		}
	}
	rig.Check(l.t, observer.Close())
}

func (l *mqttLoad) end() (confirmed, refused int) {
	l.t.Helper()
	for _, stop := range l.stopFollowers {
		stop()
	}
	for _, s := range l.kept {
		counts := map[step]int{}
		for _, at := range s.steps {
			counts[at]++
		}
		if counts[accepted] == 0 {
			l.t.Errorf("nothing was acknowledged on %s", s.id)
		}
		confirmed, refused = confirmed+counts[accepted], refused+counts[rejected]
	}
	l.site.stop()
	l.site.checkIntact()
	return confirmed, refused
}

// audit compares the numbers that came with the answers to them. At QoS 1 a
// message may come again, and one that was refused may have been stored before a crash.
func (s *sender) audit(numbers []int) findings {
	found, seen, last := findings{}, make([]bool, len(s.steps)), -1
	for _, n := range numbers {
		switch {
		case n < 0 || n >= len(s.steps):
			found[garbled] = append(found[garbled], n)
			continue
		case seen[n] && s.qos == 2:
			found[repeated] = append(found[repeated], n)
		case s.steps[n] == rejected && s.qos == 2:
			found[unwanted] = append(found[unwanted], n)
		case !seen[n] && n < last:
			found[disordered] = append(found[disordered], n)
		}
		seen[n], last = true, max(last, n)
	}
	for n, at := range s.steps {
		if at == accepted && !seen[n] {
			found[lost] = append(found[lost], n)
		}
	}
	return found
}

func TestMQTTAuditFindsEachBreach(t *testing.T) {
	for _, c := range []struct {
		qos     byte
		numbers []int
		want    findings
	}{
		{2, []int{0, 1}, findings{}},
		{1, []int{0, 1, 0, 1, 2}, findings{}},
		{1, []int{1}, findings{lost: {0}}},
		{1, []int{1, 0}, findings{disordered: {0}}},
		{2, []int{0, 1, 1}, findings{repeated: {1}}},
		{2, []int{0, 1, 2}, findings{unwanted: {2}}},
		{2, []int{0, 1, -1, 3}, findings{garbled: {-1, 3}}},
	} {
		s := &sender{qos: c.qos, steps: []step{accepted, accepted, rejected}}
		if found := s.audit(c.numbers); !maps.EqualFunc(found, c.want, slices.Equal) {
			t.Errorf("%v at QoS %d: found %q, want %q", c.numbers, c.qos, found, c.want)
		}
	}
}
