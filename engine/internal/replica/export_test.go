package replica

var ValueConfig = valueConfig

const SlackBytes = slackBytes

// IdleFor reports whether the copy has had so many election timeouts without an entry.
func (g *Group) IdleFor(timeouts int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.idleTicks > timeouts*electionTicks
}

func (g *Group) Condemn(damage error) { g.input(func() { g.condemn(damage) }) }
