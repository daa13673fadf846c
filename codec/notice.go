package codec

// Notice is the payload, as JSON, of the message that tells a publisher that one
// of its messages reached nobody.
type Notice struct {
	ID      uint64 `json:"id,string"`
	Subject string `json:"subject"`
	Reason  Reason `json:"reason"`
}

// Reason says why a message reached nobody.
type Reason string

// The reasons.
const (
	NoReceiver   Reason = "no receiver"
	Expired      Reason = "expired"
	Evicted      Reason = "evicted"
	DeadLettered Reason = "dead-lettered"
	Purged       Reason = "purged"
	Damaged      Reason = "damaged"
)
