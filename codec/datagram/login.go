package datagram

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"hash"
	"net/netip"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/queue"
)

const (
	loginBytes = labelBytes + 2 + 2 + 8 + proofBytes
	proofBytes = 16
	cookieLife = 10 * time.Second
)

// Login is any of the four datagrams that come before a session. All have the
// same fields, so no answer is larger than its request.
//
//	+-------+-------------+----------+-----------+-----------------+---------+
//	| label | version u16 | size u16 | value u64 | proof, 16 bytes | padding |
//	+-------+-------------+----------+-----------+-----------------+---------+
//
// JOIN and ACCEPT are padded to the size, to show that the path takes it.
type Login struct {
	Kind Kind
	// Nonce is the client's choice, by which it knows the answers.
	Nonce   Secret
	Version uint16
	// Size is the largest datagram: in KNOCK the client's, and then that of both.
	Size int
	// Value is in COOKIE and JOIN when the cookie was made, and in ACCEPT the session's secret.
	Value uint64
	Proof [proofBytes]byte
}

// NewSecret returns a secret that nobody can guess.
func NewSecret() Secret {
	var random [8]byte
	_, _ = rand.Read(random[:]) // it never fails
	return Secret(le.Uint64(random[:]))
}

// Knock returns a client's first datagram.
func Knock(datagramBytes int) Login {
	return Login{Kind: KindKnock, Nonce: NewSecret(), Version: codec.Version, Size: datagramBytes}
}

// Join returns the answer to a COOKIE.
func (l Login) Join() Login {
	l.Kind = KindJoin
	return l
}

// Accept returns the answer to a JOIN.
func (l Login) Accept(secret Secret) Login {
	l.Kind, l.Value = KindAccept, uint64(secret)
	return l
}

func (l Login) length() int {
	if l.Kind >= KindJoin {
		return l.Size
	}
	return loginBytes
}

// Append appends the datagram.
func (l Login) Append(dst []byte) []byte {
	dst = le.AppendUint16(le.AppendUint16(appendLabel(dst, l.Kind, l.Nonce), l.Version), uint16(l.Size))
	return appendZeros(append(le.AppendUint64(dst, l.Value), l.Proof[:]...), l.length()-loginBytes)
}

// ParseLogin reports whether a datagram is one of a login, and returns it.
func ParseLogin(datagram []byte) (Login, bool) {
	kind, nonce := Label(datagram)
	if kind < KindKnock || kind > KindAccept || len(datagram) < loginBytes {
		return Login{}, false
	}
	b := datagram[labelBytes:]
	l := Login{kind, nonce, le.Uint16(b), int(le.Uint16(b[2:])), le.Uint64(b[4:]), [proofBytes]byte(b[12:])}
	return l, CheckSize(l.Size) == nil && len(datagram) == l.length()
}

// Gate has clients prove that they receive what is sent to their address, and
// remembers nothing of them. It is for one goroutine at a time.
type Gate struct {
	size    int
	mac     hash.Hash
	scratch [64]byte
}

// NewGate returns the Gate of a broker that allows datagrams up to a size.
func NewGate(datagramBytes int) *Gate {
	return &Gate{size: datagramBytes, mac: hmac.New(sha256.New, []byte(rand.Text()))}
}

// Cookie returns the answer to a KNOCK.
func (g *Gate) Cookie(knock Login, from netip.AddrPort, now queue.Time) Login {
	l := Login{Kind: KindCookie, Nonce: knock.Nonce, Version: codec.Version, Size: min(knock.Size, g.size), Value: uint64(now)}
	l.Proof = g.prove(l, from)
	return l
}

// Admits reports whether a JOIN has a cookie that was lately sent to its address.
func (g *Gate) Admits(join Login, from netip.AddrPort, now queue.Time) bool {
	proof := g.prove(join, from)
	return hmac.Equal(proof[:], join.Proof[:]) && now-queue.Time(join.Value) < cookieLife
}

func (g *Gate) prove(l Login, from netip.AddrPort) [proofBytes]byte {
	l.Kind, l.Proof = KindCookie, from.Addr().As16()
	g.mac.Reset()
	g.mac.Write(le.AppendUint16(l.Append(g.scratch[:0]), from.Port()))
	return [proofBytes]byte(g.mac.Sum(g.scratch[:0]))
}
