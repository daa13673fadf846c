package courier

import (
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/queue"
)

// Desk is where a Port's requests go: a courier, or the relay to those of a cluster.
type Desk interface {
	// Take keeps neither list.
	Take([]Request, []partition.Proposal)
	// Receive is the last chance to post letters before a port opens them.
	Receive()
	// WantsArrivals reports whether ToArrive can matter at present.
	WantsArrivals() bool
	// PendingBytes returns the size of the proposals that have not been answered.
	PendingBytes() int64
	// Busy reports whether a shutdown should wait for messages to be sent to a client, or for its verdicts.
	Busy(*Client) bool
}

// Request is something from a loop. It is plain data, so that it can go to another node.
// The frequent kinds have no Details, and allocate nothing.
type Request struct {
	Kind        Kind
	Verdict     codec.Verdict
	Fate        Fate
	InGoodOrder bool
	Token       uint32
	Client      *Client
	Consumer    *Consumer
	Subscriber  Subscriber
	Span        codec.Span
	Delay       time.Duration
	Priority    int
	// Count is held bytes, or the requests that an ACK frame has made.
	Count int
	// Position is a Retirement's, the least count of ACK frames after one, or the least number for a replay.
	Position uint64
	*Details
	call func()
}

// Kind says which method of a Port, a Client or a Consumer has made a request.
type Kind uint8

// The kinds.
const (
	toCall Kind = iota
	// ToRetire has the tenure of the label as its Token.
	ToRetire
	ToJudge
	// ToSettle ends the verdicts of an ACK frame.
	ToSettle
	ToArrive
	ToJoin
	ToObserve
	ToDrain
	ToPause
	ToLeave
	ToTimeOut
	ToRefuse
	ToSendRetained
	ToOpenSession
	ToCloseSession
	ToNote
	ToAdminister
	ToAwait
	// These matter only in a cluster.
	ToSpread
	ToLose
	ToForget
)

// Details is the arguments of the rare kinds.
type Details struct {
	// Filters is for a durable that a join makes.
	Filters []string `json:",omitempty"`
	// Places has, for some partitions, the first number that a replay wants.
	Places     []uint64     `json:"-"`
	IsNew      bool         `json:",omitempty"`
	Among      *queue.Set   `json:"-"`
	Session    SessionTerms `json:",omitzero"`
	Closing    Closing      `json:",omitzero"`
	Notes      []byte       `json:"-"`
	Home       int          `json:"-"`
	Admin      *codec.Admin `json:",omitempty"`
	Privileged bool         `json:",omitempty"`

	// Opened is called by the client's loop, with nil if no session is stored.
	Opened func(*Session, error) `json:"-"`
	// Found says, once a join or an opening has been answered, that the durable was there before.
	Found bool `json:"-"`
}
