package engine_test

import (
	"log/slog"
	"testing"

	"github.com/gannetmq/gannet/engine"
	"github.com/gannetmq/gannet/fuzz/rig"
)

// form is one of the states of a broker in which what was declared must hold.
type form struct {
	name                 string
	restarted, transient bool
}

var forms = []form{{name: "stored"}, {name: "restarted", restarted: true}, {name: "transient", transient: true}}

// inEachForm runs declare and then check on a stored broker, on one that restarts between
// the two, and on a transient one. It makes t parallel, and the three run at once.
func inEachForm(t *testing.T, config engine.Config, declare func(*site), check func(*site)) {
	t.Parallel()
	for _, f := range forms {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := f.start(t, config)
			if declare(s); f.restarted {
				s.restart()
			}
			check(s)
		})
	}
}

func (f form) start(t *testing.T, config engine.Config) *site {
	t.Helper()
	if config.Store.Transient = f.transient; f.transient {
		rig.Alone(t, "it is about a transient store")
	}
	return startSite(t, config)
}

// startSite is newSite with all settings, and leaves t as it is, so a test can have several.
func startSite(t *testing.T, config engine.Config) *site {
	t.Helper()
	log := new(logBook)
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	s := &site{Site: rig.NewSite(t, config), t: t, ctx: wholeTest(t), log: log}
	s.c = s.connect()
	return s
}
