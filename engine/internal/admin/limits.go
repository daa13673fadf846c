package admin

import (
	"sync"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// How many there may be at a time: in all, and for each user, or in the case of sockets, for each address.
const (
	maxSockets, maxSocketsEach         = 1024, 256
	maxRequests, maxRequestsEach       = 512, 128
	maxTails, maxTailsEach             = 64, 8
	maxPeeks, maxPeeksEach             = 16, 4
	maxLargeBodies, maxLargeBodiesEach = 4, 2
	maxSessions, maxSessionsEach       = 4096, 32
	maxIdleConns                       = 64
)

const (
	maxHeaderBytes = 64 << 10
	// A body with more than smallBodyBytes is a large one.
	smallBodyBytes = 64 << 10
	maxLoginBytes  = 4 << 10

	defaultPageItems = 100
	// A page of messages ends with the one that brings it to maxPageBytes.
	maxPageBytes = 4 << 20
	// maxPeekDepth is how far into a queue a page may start. What comes before is read, and thrown away.
	maxPeekDepth                     = 100_000
	defaultShownBytes, maxShownBytes = 4 << 10, 64 << 10
)

const (
	headerTime = 10 * time.Second
	// requestTime is for reading a request and working on it. The answer must be written by answerTime.
	requestTime, answerTime = 30 * time.Second, time.Minute
	// stallTime is for each write of a tail.
	stallTime = 5 * time.Second
	// idleTime is for sockets, and for connections to the broker.
	idleTime    = 2 * time.Minute
	probeTime   = 5 * time.Second
	sessionTime = 12 * time.Hour

	defaultProfileSeconds, maxProfileSeconds = 30, 300
)

// quota bounds how many of something there are at a time.
type quota struct {
	what        string
	total, each int

	mu    sync.Mutex
	taken int
	by    map[string]int
}

func newQuota(what string, total, each int) *quota {
	return &quota{what: what, total: total, each: each, by: map[string]int{}}
}

// take refuses at once if there is no place.
func (q *quota) take(who string) (release func(), err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.by[who] >= q.each:
		return nil, tooMany.because("%q has %d %s already, which is the most", who, q.each, q.what)
	case q.taken >= q.total:
		return nil, codec.Errorf(codec.CodeBusy, "the server has %d %s already, which is the most", q.total, q.what)
	}
	q.taken++
	q.by[who]++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.taken--
		if q.by[who]--; q.by[who] == 0 {
			delete(q.by, who)
		}
	}, nil
}
