package codec

import "time"

// ConnectionInfo is the state of a connection.
type ConnectionInfo struct {
	// Cursor is its place in the list, for Admin.After.
	Cursor string `json:"cursor"`
	ID     uint32 `json:"id"`
	// Name is what the client has called itself, or its MQTT client ID.
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Namespace Namespace `json:"namespace"`
	Peer      string    `json:"peer"`
	// Protocol is "native", "mqtt" or "link", and Transport "tcp", "tls", "udp", "ws" or "wss".
	Protocol      string    `json:"protocol"`
	Transport     string    `json:"transport"`
	Since         time.Time `json:"since"`
	Subscriptions int       `json:"subscriptions"`
	ReadBytes     uint64    `json:"read_bytes"`
	WrittenBytes  uint64    `json:"written_bytes"`

	// Behind is how long the oldest message in its outbox has waited, plus how long it has held publishers back.
	Behind time.Duration `json:"behind_ns"`
	// PriorityBytes has what waits in its outbox at each priority from 1 on, which OutboxLimit bounds. Persistent messages count apart.
	PriorityBytes   [MaxPriority]int `json:"priority_bytes"`
	OutboxLimit     int              `json:"outbox_limit"`
	PersistentBytes int              `json:"persistent_bytes"`
	Dropped         uint64           `json:"dropped"`
	Expired         uint64           `json:"expired"`
	// Stalled says that it has messages waiting and has read nothing for the stall limit.
	Stalled bool `json:"stalled"`
	// Pacing says that it holds publishers back, and Paced that it is held back.
	Pacing bool `json:"pacing"`
	Paced  bool `json:"paced"`
}

// SubscriptionInfo is the state of a connection's subscription.
type SubscriptionInfo struct {
	// Cursor is its place in the list, for Admin.After.
	Cursor     string `json:"cursor"`
	Connection uint32 `json:"connection"`
	// Name and User are the connection's.
	Name      string    `json:"name"`
	User      string    `json:"user"`
	Namespace Namespace `json:"namespace"`
	// Pattern is a channel if Channel is set.
	Pattern string `json:"pattern"`
	Channel bool   `json:"channel"`
	Durable string `json:"durable,omitempty"`
	// Waiting counts its messages in the outbox.
	Waiting int64 `json:"waiting"`
}

// SubjectInfo is the state of a subject that has stored messages, or has lately been published to.
type SubjectInfo struct {
	Subject string `json:"subject"`
	// Subscriptions counts those that match it now.
	Subscriptions int `json:"subscriptions"`
	// Stored counts its messages in the store, and Queued those among them that are in its queue.
	Stored   int  `json:"stored"`
	Queued   int  `json:"queued"`
	Retained bool `json:"retained"`
}

// Event is a line of the broker's log.
type Event struct {
	// ID counts up from 1 with each start. In decimal it is its place in the list, for Admin.After.
	ID   uint64    `json:"id"`
	Time time.Time `json:"time"`
	// Level is "info", "warn" or "error".
	Level   string       `json:"level"`
	Message string       `json:"message"`
	Fields  []EventField `json:"fields"`
}

// EventField is a detail of an Event.
type EventField struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// LicenceInfo is the state of a namespace's licence.
type LicenceInfo struct {
	Namespace   Namespace `json:"namespace"`
	Connections int       `json:"connections"`
	// Expires is the last day on which it is valid.
	Expires time.Time `json:"expires,omitzero"`
	// Fault is why it refuses new logins, or "".
	Fault string `json:"fault,omitempty"`
}
