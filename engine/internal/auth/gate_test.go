package auth

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

var (
	here, there = netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("192.0.2.1")
	// cheap is the hash of "right", at a cost that tests can afford.
	cheap = hashWith("right", []byte("some salt"), 8, 1)
)

func TestHashesAreArgon2id(t *testing.T) {
	// The vector for these parameters from the reference implementation's tests.
	const reference = "$argon2id$v=19$m=65536,t=2,p=1$c29tZXNhbHQ$CTFhFdXPJO1aFaMaO6Mm5c8y7cJHAph8ArZWb2GRPPc"
	if !matches("password", reference) || matches("Password", reference) {
		t.Error("the reference hash does not tell its password from another")
	}
	first, second := hash("secret"), hash("secret")
	if first == second || !matches("secret", second) || !strings.HasPrefix(first, "$argon2id$v=19$m=19456,t=2,p=1$") {
		t.Errorf("got %s and %s", first, second)
	}
	for _, broken := range []string{"", "right", cheap[:len(cheap)-1], strings.Replace(cheap, "t=1", "t=0", 1)} {
		if matches("right", broken) {
			t.Errorf("%q matches", broken)
		}
	}
}

func timed(t *testing.T, g *Gate, from netip.Addr, user, password, hash string) (time.Duration, error) {
	began := time.Now()
	err := g.Check(t.Context(), from, user, password, hash)
	return time.Since(began), err
}

func TestAnUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(1)
		for user, hash := range map[string]string{"known": cheap, "unknown": ""} {
			if took, err := timed(t, g, here, user, "wrong", hash); !errors.Is(err, ErrWrong) || took != refusalTime {
				t.Errorf("%s: %v after %v", user, err, took)
			}
		}
	})
}

func TestGuessesAreSlowedAndOthersAreNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(1)
		if _, err := timed(t, g, there, "u", "right", cheap); err != nil { // from now on it takes no hash
			t.Fatal(err)
		}
		var (
			guessers sync.WaitGroup
			verdicts atomic.Int32
		)
		for n := range 200 {
			guessers.Go(func() {
				for round := range 10 {
					neighbour := netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 15: byte(n)})
					if _, err := timed(t, g, neighbour, "u", fmt.Sprint(n, round), cheap); errors.Is(err, ErrWrong) {
						verdicts.Add(1)
					} else if !errors.Is(err, ErrBusy) {
						t.Errorf("a guess got %v", err)
					}
				}
			})
		}
		began := time.Now()
		time.Sleep(10*time.Second + time.Millisecond)
		for user, from := range map[string]netip.Addr{"u": there, "v": here} {
			if took, err := timed(t, g, from, user, "right", cheap); err != nil || took != 0 {
				t.Errorf("%s from %v: %v after %v", user, from, err, took)
			}
		}
		if took, _ := timed(t, g, here, "u", "right", cheap); took == 0 {
			t.Error("a right guess is answered at once, which gives it away")
		}
		guessers.Wait()
		if got, seconds := int(verdicts.Load()), int(time.Since(began).Seconds()); got < 10 || got > seconds+12 {
			t.Errorf("%d guesses were answered in %d s", got, seconds)
		}
	})
}

func TestAFleetWithAnOldPasswordHoldsNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(1)
		for range 20 {
			if _, err := timed(t, g, here, "u", "old", cheap); !errors.Is(err, ErrWrong) {
				t.Fatal(err)
			}
		}
		if took, err := timed(t, g, here, "u", "right", cheap); err != nil || took != 0 {
			t.Errorf("%v after %v", err, took)
		}
	})
}

func TestOnlyAKnownPasswordNeedsNoWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(1)
		if _, err := timed(t, g, here, "u", "right", cheap); err != nil {
			t.Fatal(err)
		}
		g.workers <- struct{}{}
		if took, err := timed(t, g, there, "u", "right", cheap); err != nil || took != 0 {
			t.Errorf("a known password: %v after %v", err, took)
		}
		changed := hashWith("new", []byte("other salt"), 8, 1)
		if took, err := timed(t, g, there, "u", "right", changed); !errors.Is(err, ErrBusy) || took != patience {
			t.Errorf("after a change of password: %v after %v", err, took)
		}
		if took, err := timed(t, g, there, "nobody", "right", ""); !errors.Is(err, ErrBusy) || took != patience {
			t.Errorf("an unknown user, who must look the same: %v after %v", err, took)
		}
	})
}

func TestOneSourceCannotFillTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate(1)
		var crowd sync.WaitGroup
		for n := range 2 * maxWaiting {
			crowd.Go(func() { _ = g.Check(t.Context(), here, "nobody", fmt.Sprint(n), "") })
		}
		synctest.Wait()
		if took, err := timed(t, g, here, "u", "right", cheap); !errors.Is(err, ErrBusy) || took != 0 {
			t.Errorf("from the same source: %v after %v", err, took)
		}
		if took, err := timed(t, g, there, "u", "right", cheap); err != nil || took != 0 {
			t.Errorf("from another: %v after %v", err, took)
		}
		if crowd.Wait(); len(g.waiting) > 0 {
			t.Errorf("still counted: %v", g.waiting)
		}
	})
}
