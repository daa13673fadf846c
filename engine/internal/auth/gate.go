package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// patience is how long a login waits for its turn.
	patience   = 3 * time.Second
	maxWaiting = 10_000

	// The pause after a wrong password doubles from the first to the longest.
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
	// refusalTime hides whether a refusal took a hash, and so whether the user exists.
	refusalTime = 250 * time.Millisecond

	rememberedUsers = 1 << 17
	rememberedLines = 1 << 16
)

// Why Check does not pass a login.
var (
	ErrWrong = errors.New("wrong password")
	ErrBusy  = errors.New("too many logins wait")
)

// Gate is safe for concurrent use. All its methods may wait.
//
// The logins of one user from one source form a line, which pauses after each
// wrong password. Right ones wait too, or a quick answer would give them away.
// Other sources and other users are not held up, so nobody can be locked out from afar.
type Gate struct {
	// workers has a value for each hash that is being computed.
	workers chan struct{}
	waiting atomic.Int32
	lines   *lru.Cache[lineKey, *line]
	// known has, by hash, the password that has matched it. That saves hashing it again.
	known *lru.Cache[string, digest]
	key   []byte
}

// digest stands for a password with a hash. It means nothing without the gate's key.
type digest [sha256.Size]byte

type lineKey struct {
	source netip.Prefix
	user   string
}

type line struct {
	// turn has a value while a login is at the front, and guards the rest.
	turn     chan struct{}
	pause    time.Duration
	resumeAt time.Time
	// lastWrong is no guess if it comes again, as it does from a fleet with an old password.
	lastWrong digest
}

// NewGate returns a gate that computes so many hashes at a time.
func NewGate(workers int) *Gate {
	g := &Gate{workers: make(chan struct{}, workers), key: []byte(rand.Text())}
	g.lines, _ = lru.New[lineKey, *line](rememberedLines) // fails only for a size of 0
	g.known, _ = lru.New[string, digest](rememberedUsers)
	return g
}

// Hash returns what is stored of a new password.
func (g *Gate) Hash(ctx context.Context, password string) (string, error) {
	if !enter(ctx, g.workers) {
		return "", ctx.Err()
	}
	defer leave(g.workers)
	return hash(password), nil
}

// Check compares a password with a user's hash, which is "" if there is no such user.
func (g *Gate) Check(ctx context.Context, source netip.Addr, user, password, hash string) error {
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > maxWaiting {
		return ErrBusy
	}
	refuseAt := time.Now().Add(refusalTime)
	turn, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := g.checkInLine(turn, g.lineOf(source, user), password, hash)
	if errors.Is(err, ErrWrong) {
		sleepUntil(ctx, refuseAt)
	}
	return err
}

func (g *Gate) lineOf(source netip.Addr, user string) *line {
	network, _ := source.Unmap().Prefix(min(source.Unmap().BitLen(), 64)) // one IPv6 host has all of a /64
	key := lineKey{network, user}
	l := &line{turn: make(chan struct{}, 1)}
	if old, found, _ := g.lines.PeekOrAdd(key, l); found {
		g.lines.Get(key) // which keeps it from being forgotten
		return old
	}
	return l
}

func (g *Gate) checkInLine(ctx context.Context, l *line, password, hash string) error {
	if !enter(ctx, l.turn) {
		return ErrBusy
	}
	defer leave(l.turn)
	given := g.digestOf(password, hash)
	if given == l.lastWrong {
		return ErrWrong
	}
	if !sleepUntil(ctx, l.resumeAt) {
		return ErrBusy
	}
	began := time.Now()
	err := g.compare(ctx, given, password, hash)
	if err == nil {
		l.pause = 0
	} else if errors.Is(err, ErrWrong) {
		l.pause = min(max(2*l.pause, firstPause), longestPause)
		l.resumeAt, l.lastWrong = began.Add(l.pause), given
	}
	return err
}

func (g *Gate) compare(ctx context.Context, given digest, password, hash string) error {
	if hash == "" {
		return ErrWrong
	}
	if !g.known.Contains(hash) {
		if !enter(ctx, g.workers) {
			return ErrBusy
		}
		if !g.known.Contains(hash) && matches(password, hash) {
			g.known.Add(hash, given)
		}
		leave(g.workers)
	}
	if right, found := g.known.Get(hash); !found || !hmac.Equal(right[:], given[:]) {
		return ErrWrong
	}
	return nil
}

func (g *Gate) digestOf(password, hash string) digest {
	mac := hmac.New(sha256.New, g.key)
	mac.Write([]byte(hash + "\x00" + password))
	return digest(mac.Sum(nil))
}

func enter(ctx context.Context, room chan<- struct{}) bool {
	select {
	case room <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func leave(room <-chan struct{}) { <-room }

func sleepUntil(ctx context.Context, t time.Time) bool {
	wait := time.Until(t)
	if wait <= 0 {
		return true
	}
	select {
	case <-time.After(wait):
		return true
	case <-ctx.Done():
		return false
	}
}
