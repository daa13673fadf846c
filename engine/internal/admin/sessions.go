package admin

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"sync"
)

// session is a login that a cookie stands for.
type session struct {
	token  string
	login  Login
	number uint64
	// life ends when it does.
	life context.Context
	end  context.CancelFunc
}

// sessions are kept in memory only.
type sessions struct {
	cookie string

	mu    sync.Mutex
	all   map[string]*session
	begun uint64
}

// cookieName differs between the brokers of a machine, whose cookies a browser would mix up.
func cookieName(listening net.Addr) string {
	return fmt.Sprintf("gannet-session-%d", peerOf(listening.String()).Port())
}

// begin makes room by ending the user's oldest, or if the user is within its limit, anybody's.
func (s *sessions) begin(login Login) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	var oldest, oldestOwn *session
	own := 0
	for _, other := range s.all {
		if other.life.Err() != nil {
			delete(s.all, other.token)
			continue
		}
		if oldest = older(oldest, other); other.login.User() == login.User() {
			oldestOwn, own = older(oldestOwn, other), own+1
		}
	}
	if own >= maxSessionsEach {
		oldest = oldestOwn
	}
	if own >= maxSessionsEach || len(s.all) >= maxSessions {
		oldest.end()
		delete(s.all, oldest.token)
	}
	s.begun++
	fresh := &session{token: rand.Text(), login: login, number: s.begun}
	fresh.life, fresh.end = context.WithTimeout(context.Background(), sessionTime)
	s.all[fresh.token] = fresh
	return fresh
}

func older(a, b *session) *session {
	if a != nil && a.number < b.number {
		return a
	}
	return b
}

// find returns nil for one that has ended.
func (s *sessions) find(token string) *session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if found := s.all[token]; found != nil && found.life.Err() == nil {
		return found
	}
	return nil
}

func (s *sessions) endAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.all {
		each.end()
	}
}
