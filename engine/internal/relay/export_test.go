package relay

import (
	"maps"
	"sync"
)

// Holdings counts what the relay keeps for clients, by kind. It leaves out the kinds of which there is nothing.
func (r *Relay) Holdings() map[string]int {
	var (
		mu      sync.Mutex
		counted sync.WaitGroup
		held    = map[string]int{}
	)
	counted.Add(len(r.fronts))
	r.tellAll(func(f *front) {
		defer counted.Done()
		mu.Lock()
		defer mu.Unlock()
		held["clients"] += len(f.clients) + len(f.clientsByID) + len(f.readers)
		held["members"] += len(f.members) + len(f.membersByID) + len(f.sessions) + len(f.joining) + len(f.gated)
		held["errands"] += len(f.errands)
		held["pending bytes"] += int(f.pendingBytes)
	})
	counted.Wait()
	for _, p := range r.back.led() {
		p.mu.Lock()
		held["seats"] += len(p.seats)
		for v := range p.visits() {
			held["guests"] += len(v.guests) + len(v.origin.clients)
			held["standins"] += len(v.standins) + len(v.origin.subscriptions)
		}
		p.mu.Unlock()
	}
	maps.DeleteFunc(held, func(_ string, count int) bool { return count == 0 })
	return held
}
