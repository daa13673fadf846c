package engine

import (
	"testing"
	"time"

	"github.com/panjf2000/gnet/v2"
)

// traffic tells of each read.
type traffic struct {
	gnet.BuiltinEventEngine
	reads chan string
}

func (e *traffic) OnTraffic(socket gnet.Conn) gnet.Action {
	data, _ := socket.Next(-1)
	e.reads <- string(data)
	return gnet.None
}

func TestGnetReadsNoSocketThatIsTakenOffItsPoller(t *testing.T) {
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}
	events := &traffic{reads: make(chan string, 4)}
	poller, err := gnet.NewClient(events, gnet.WithNumEventLoop(1), gnet.WithLogger(gnetLog{Config{}.withDefaults().Logger}))
	check(err)
	check(poller.Start())
	defer func() { check(poller.Stop()) }()
	enroll := func() (gnet.Conn, func(string)) {
		near, far, err := socketPair()
		check(err)
		t.Cleanup(func() { _ = far.Close() })
		enrolled, err := poller.Enroll(near)
		check(err)
		return enrolled, func(text string) {
			_, err := far.Write([]byte(text))
			check(err)
		}
	}
	expect := func(want string) {
		select {
		case got := <-events.reads:
			if got != want {
				t.Fatalf("read %q, want %q", got, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%q was not read", want)
		}
	}
	deaf, writeToDeaf := enroll()
	_, writeToOther := enroll()

	check(pollForInput(pollerOf(deaf.EventLoop()), deaf.Fd(), false))
	writeToDeaf("first")
	for _, text := range []string{"second", "third"} {
		writeToOther(text)
		expect(text)
	}
	check(pollForInput(pollerOf(deaf.EventLoop()), deaf.Fd(), true))
	expect("first")
}
