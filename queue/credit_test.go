package queue_test

import (
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const (
	stepTime   = 50 * time.Microsecond
	frameBytes = 100
	megabyte   = 1e6
)

// path simulates a sender that always has more, a network, and a reader.
type path struct {
	t         *testing.T
	now       queue.Time
	window    queue.Window
	allowance queue.Allowance
	// What is on its way in each direction, a slot for each step.
	data    []int
	credits []codec.Credit
	// unread has arrived and waits for the reader, in front of any urgent message.
	unread int
}

func newPath(t *testing.T, roundTrip time.Duration) *path {
	steps := roundTrip / 2 / stepTime
	p := &path{t: t, window: queue.NewWindow(0), data: make([]int, steps), credits: make([]codec.Credit, steps)}
	p.window.MeasureRoundTrip(roundTrip)
	return p
}

// run lets the reader take up to rate bytes a second. It returns the share of that
// rate which it got, and the most reading time that waited for it.
func (p *path) run(d time.Duration, rate float64) (share float64, backlog time.Duration) {
	readingTime := func(bytes int) time.Duration { return time.Duration(float64(bytes) / rate * float64(time.Second)) }
	start, ability := p.window.Consumed, 0.0
	for end := p.now + d; p.now < end; p.now += stepTime {
		slot := int(p.now/stepTime) % len(p.data)
		if _, err := p.allowance.Update(p.credits[slot]); err != nil {
			p.t.Fatal(err)
		}
		sent := (max(p.allowance.Room(), 0) + frameBytes - 1) / frameBytes * frameBytes
		p.allowance.Sent += uint64(sent)
		p.unread, p.data[slot] = p.unread+p.data[slot], sent
		backlog = max(backlog, readingTime(p.unread))

		ability += rate * stepTime.Seconds()
		frames := int(ability / frameBytes)
		ability -= float64(frames * frameBytes)
		read := min(p.unread, frames*frameBytes)
		p.unread -= read
		p.window.Consumed += uint64(read)
		p.window.Worked(readingTime(read))
		if p.window.Consumed >= p.window.DueAt() {
			p.credits[slot] = p.window.Grant(p.now)
		}
	}
	return float64(p.window.Consumed-start) / (rate * d.Seconds()), backlog
}

func TestAReaderGetsItsRateWithLittleWaitingForIt(t *testing.T) {
	const near = 2 * stepTime
	for name, test := range map[string]struct {
		rate                       float64
		roundTrip, rampUp, backlog time.Duration
	}{
		"very slow":        {0.5 * megabyte, near, 200 * time.Millisecond, 4 * time.Millisecond},
		"slow":             {10 * megabyte, near, 20 * time.Millisecond, 3 * time.Millisecond},
		"fast":             {2000 * megabyte, near, 20 * time.Millisecond, 3 * time.Millisecond},
		"slow and distant": {10 * megabyte, 50 * time.Millisecond, time.Second, 110 * time.Millisecond},
		"fast and distant": {300 * megabyte, 50 * time.Millisecond, time.Second, 110 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPath(t, test.roundTrip)
			p.run(test.rampUp, test.rate)
			if share, backlog := p.run(time.Second, test.rate); share < 0.95 || backlog > test.backlog {
				t.Errorf("it got %.0f%% of its rate, and %v of reading waited; want 95%% and at most %v", 100*share, backlog, test.backlog)
			}
		})
	}
}

func TestTheWindowShrinksWhenTheReaderSlowsDown(t *testing.T) {
	p := newPath(t, 2*stepTime)
	p.run(100*time.Millisecond, 1000*megabyte)
	p.run(time.Second, 10*megabyte)
	if share, backlog := p.run(time.Second, 10*megabyte); share < 0.95 || backlog > 3*time.Millisecond {
		t.Errorf("it got %.0f%% of its rate, and %v of reading waited", 100*share, backlog)
	}
}

func TestTheLimitNeverFallsAndCreditIsDueBeforeIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var now queue.Time
		window := queue.NewWindow(now)
		duration := func(label string) queue.Time { return queue.Time(rapid.Int64Range(0, 2e9).Draw(t, label)) }
		for range 50 {
			before := window.Granted().Limit()
			window.Consumed = rapid.Uint64Range(window.Consumed, before+codec.MaxFrameBytes).Draw(t, "consumed")
			window.Worked(duration("work"))
			window.MeasureRoundTrip(duration("round trip"))
			now += duration("pause")
			credit := window.Grant(now)
			if credit.Limit() < before || credit.Window < 1<<10 || credit.Window > 64<<20 {
				t.Fatalf("%+v follows a limit of %d", credit, before)
			}
			if due := window.DueAt(); due <= credit.Consumed || due >= credit.Limit() {
				t.Fatalf("after %+v the next is due at %d", credit, due)
			}
		}
	})
}

func TestAllowanceKeepsTheBestCredit(t *testing.T) {
	allowance := queue.Allowance{Sent: 100}
	for _, step := range []struct {
		credit   codec.Credit
		progress bool
		room     int
	}{
		{codec.Credit{Consumed: 0, Window: 90}, false, -10},
		{codec.Credit{Consumed: 60, Window: 90}, true, 50},
		{codec.Credit{Consumed: 20, Window: 90}, false, 50},
		{codec.Credit{Consumed: 100, Window: 0}, true, 50},
	} {
		if progress, err := allowance.Update(step.credit); err != nil || progress != step.progress || allowance.Room() != step.room {
			t.Errorf("got progress %v, room %d, error %v; want %+v", progress, allowance.Room(), err, step)
		}
	}
	if _, err := allowance.Update(codec.Credit{Consumed: 101}); !errors.Is(err, codec.CodeProtocol) || allowance.Consumed() != 100 {
		t.Errorf("credit for more than was sent: error %v, consumed %d", err, allowance.Consumed())
	}
}

func TestOnlyAQuickReceiverWhoseReadsAreLargeGetsALargeBurst(t *testing.T) {
	const largest = 1 << 20
	windowOf := func(readBytes int, work time.Duration) uint32 {
		w := queue.NewWindow(0)
		for n := range 100 { // 100 MB/s
			w.Consumed += 200_000
			w.Read(readBytes, largest)
			w.Worked(work)
			w.Grant(queue.Time(n+1) * 2 * time.Millisecond)
		}
		return w.Granted().Window
	}
	const quick, slow = 20 * time.Microsecond, 2 * time.Millisecond
	if got := windowOf(100_000, quick); got != largest {
		t.Errorf("a quick one has %d", got)
	}
	if a, b := windowOf(1500, quick), windowOf(100_000, slow); max(a, b) > 250_000 {
		t.Errorf("one behind a slow path has %d, and a slow one %d", a, b)
	}
}

func TestAReceiverThatIsBehindRenewsHalfOfWhatItConsumes(t *testing.T) {
	w := queue.NewWindow(0)
	w.Consumed = 100_000
	wide := w.Grant(time.Millisecond).Limit()
	w.Worked(time.Minute)
	w.Consumed, w.Behind = w.Consumed+100, true
	if got := w.Grant(time.Minute).Limit(); got != wide+50 {
		t.Errorf("the limit has gone from %d to %d", wide, got)
	}
}
