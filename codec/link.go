package codec

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
)

const (
	maxURLBytes = 4 << 10
	maxPEMBytes = 1 << 20
)

// Link has the messages of some subjects published again, on others or at another broker.
type Link struct {
	// From is a subject or a pattern. To is a subject, or has the same wildcards in
	// the same order, which stand for what those of From have matched.
	From string `json:"from"`
	To   string `json:"to"`
	// Cost, unless 0, is the highest cost of a message that crosses.
	Cost uint32 `json:"cost"`
	// Remote is the URL of the broker that To is at, with the login, or "" for this one.
	Remote string `json:"remote,omitempty"`
	// TLS is for a Remote that starts with gannet+tls://.
	TLS LinkTLS `json:"tls,omitzero"`
}

// LinkTLS holds PEM text.
type LinkTLS struct {
	// CA is the authorities to trust, in place of the system's.
	CA string `json:"ca,omitempty"`
	// Cert and Key are the client certificate to show, if any.
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
}

// Check reports the first field that is not allowed. It does not look into Remote and TLS.
func (l *Link) Check() error {
	if err := cmp.Or(CheckDeclarable(l.From), CheckDeclarable(l.To)); err != nil {
		return err
	}
	switch to := wildcardsOf(l.To); {
	case len(to) > 0 && !slices.Equal(to, wildcardsOf(l.From)):
		return Errorf(CodeInvalidSubject, "the target %q must have no wildcards, or those of the source %q in the same order", l.To, l.From)
	case l.Remote == "" && l.From == l.To:
		return Errorf(CodeInvalidSubject, "a link from %q to itself needs another broker", l.From)
	case l.Remote == "" && l.TLS != LinkTLS{}:
		return Errorf(CodeOutOfRange, "only a link to another broker has TLS settings")
	}
	return cmp.Or(
		CheckRange("the length of a link's URL", len(l.Remote), 0, maxURLBytes),
		CheckRange("the length of a link's certificates", len(l.TLS.CA)+len(l.TLS.Cert)+len(l.TLS.Key), 0, maxPEMBytes),
	)
}

func wildcardsOf(pattern string) []string {
	return slices.DeleteFunc(strings.Split(pattern, "."), func(level string) bool { return level != "*" && level != ">" })
}

// Takes reports whether a message of some cost crosses.
func (l *Link) Takes(cost uint32) bool { return l.Cost == 0 || cost <= l.Cost }

// AppendTarget appends the Address on which a checked link publishes a message whose
// subject matches From. It returns nil if that would be too long, or one of the broker's own.
func (l *Link) AppendTarget(dst []byte, subject []byte) Address {
	start, from := len(dst), l.From
	dst = append(dst, 0)
	for i := range len(l.To) {
		if c := l.To[i]; c != '*' && c != '>' {
			dst = append(dst, c)
			continue
		}
		literal := strings.IndexAny(from, "*>") // which the subject has too
		end := len(subject)
		if dot := bytes.IndexByte(subject[literal:], '.'); dot >= 0 && from[literal] == '*' {
			end = literal + dot
		}
		dst, from, subject = append(dst, subject[literal:end]...), from[literal+1:], subject[end:]
	}
	target := dst[start+1:]
	if len(target) > MaxSubjectBytes || IsDead(target) || IsPrivate(target) {
		return nil
	}
	dst[start] = byte(len(target))
	return dst
}

// LinkState says whether messages cross a link.
type LinkState string

// The states.
const (
	LinkUp LinkState = "up"
	// LinkDown has no connection to the other broker, and tries again.
	LinkDown LinkState = "down"
	// LinkRefused is connected, but the other broker does not store its persistent messages at present.
	LinkRefused LinkState = "refused"
	// LinkForbidden has an owner who may no longer read its source, or write its target.
	LinkForbidden LinkState = "forbidden"
)

// LinkInfo is the state of a link. Its Remote has no password, and its TLS is empty.
type LinkInfo struct {
	Link
	// Name is what lists go by: the source, the target and the other broker.
	Name  string    `json:"name"`
	Owner string    `json:"owner"`
	State LinkState `json:"state"`
	// Error is why it is not up.
	Error string `json:"error,omitempty"`
	// Backlog is the persistent messages that the other broker has yet to confirm,
	// and Waiting the others that have yet to be sent.
	Backlog
	Waiting int `json:"waiting"`
	// Taken counts the messages that were to cross, and Lost those of them that will
	// not. Both start at 0 with the broker.
	Taken uint64 `json:"taken"`
	Lost  uint64 `json:"lost"`
}

// A link numbers a persistent message by its place in the store, which a crash does
// not change. Each priority is a lane, with numbers and a floor of its own.
//
//	 63  62     59 58               0
//	+---+---------+------------------+
//	| 0 |  lane   |      number      |
//	+---+---------+------------------+
const laneShift = 59

// InLane returns the sequence number of a number in a lane.
func InLane(lane int, number uint64) uint64 { return uint64(lane)<<laneShift | number }

// Lane is the reverse of InLane. Clients use only lane 0.
func Lane(sequence uint64) (lane int, number uint64) {
	return int(sequence >> laneShift), sequence & (1<<laneShift - 1)
}
