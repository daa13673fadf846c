package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// patience is how long a login waits for its turn.
	patience = 3 * time.Second
	// maxWaiting is for each source.
	maxWaiting = 4096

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
	lines   *lru.Cache[lineKey, *line]
	// known has, by hash, the password that has matched it. That saves hashing it again.
	known *lru.Cache[string, digest]
	key   []byte

	mu      sync.Mutex
	waiting map[netip.Prefix]int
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
	g := &Gate{workers: make(chan struct{}, workers), key: []byte(rand.Text()), waiting: map[netip.Prefix]int{}}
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
	network, _ := source.Unmap().Prefix(min(source.Unmap().BitLen(), 64)) // one IPv6 host has all of a /64
	defer g.count(network, -1)
	if g.count(network, 1) > maxWaiting {
		return ErrBusy
	}
	refuseAt := time.Now().Add(refusalTime)
	turn, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	hashed, err := g.checkInLine(turn, g.lineOf(lineKey{network, user}), password, hash)
	if !errors.Is(err, ErrWrong) {
		return err
	}
	if !hashed { // it waits as long as one that is
		if !enter(turn, g.workers) {
			return ErrBusy
		}
		leave(g.workers)
	}
	sleepUntil(ctx, refuseAt)
	return err
}

func (g *Gate) count(source netip.Prefix, change int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	n := g.waiting[source] + change
	if g.waiting[source] = n; n == 0 {
		delete(g.waiting, source)
	}
	return n
}

func (g *Gate) lineOf(key lineKey) *line {
	l := &line{turn: make(chan struct{}, 1)}
	if old, found, _ := g.lines.PeekOrAdd(key, l); found {
		g.lines.Get(key) // which keeps it from being forgotten
		return old
	}
	return l
}

func (g *Gate) checkInLine(ctx context.Context, l *line, password, hash string) (hashed bool, err error) {
	if !enter(ctx, l.turn) {
		return false, ErrBusy
	}
	defer leave(l.turn)
	given := g.digestOf(password, hash)
	if given == l.lastWrong {
		return false, ErrWrong
	}
	if !sleepUntil(ctx, l.resumeAt) {
		return false, ErrBusy
	}
	began := time.Now()
	if hashed = hash != "" && !g.known.Contains(hash); hashed && !g.learn(ctx, given, password, hash) {
		return false, ErrBusy
	}
	if right, found := g.known.Get(hash); found && hmac.Equal(right[:], given[:]) {
		l.pause = 0
		return hashed, nil
	}
	l.pause = min(max(2*l.pause, firstPause), longestPause)
	l.resumeAt, l.lastWrong = began.Add(l.pause), given
	return hashed, ErrWrong
}

// learn makes a password known if it matches, and reports whether a worker was free to tell.
func (g *Gate) learn(ctx context.Context, given digest, password, hash string) bool {
	if !enter(ctx, g.workers) {
		return false
	}
	defer leave(g.workers)
	if !g.known.Contains(hash) && matches(password, hash) {
		g.known.Add(hash, given)
	}
	return true
}

func (g *Gate) digestOf(password, hash string) digest {
	mac := hmac.New(sha256.New, g.key)
	mac.Write([]byte(hash + "\x00" + password))
	return digest(mac.Sum(nil))
}

// enter takes a place that is free even if ctx has ended.
func enter(ctx context.Context, room chan<- struct{}) bool {
	select {
	case room <- struct{}{}:
		return true
	default:
	}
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
