package codec

import (
	"bytes"
	"cmp"
	"time"
)

// Operation names what an Admin request asks for.
type Operation string

// The operations.
const (
	ListDurables  Operation = "durables"
	PutDurable    Operation = "put-durable"
	RemoveDurable Operation = "remove-durable"
	ListQueues    Operation = "queues"
	Resend        Operation = "resend"
	Purge         Operation = "purge"
	DescribeStore Operation = "store"

	AddUser        Operation = "add-user"
	SetUser        Operation = "set-user"
	RemoveUser     Operation = "remove-user"
	DescribeUser   Operation = "user"
	ListUsers      Operation = "users"
	ListNamespaces Operation = "namespaces"
	SetNamespace   Operation = "set-namespace"

	CreateTopic   Operation = "create-topic"
	SetTopic      Operation = "set-topic"
	DeleteTopic   Operation = "delete-topic"
	DescribeTopic Operation = "topic"
	ListTopics    Operation = "topics"

	AddLink    Operation = "add-link"
	SetLink    Operation = "set-link"
	RemoveLink Operation = "remove-link"
	ListLinks  Operation = "links"

	DescribeStatus    Operation = "status"
	ListHistory       Operation = "history"
	ListConnections   Operation = "connections"
	Disconnect        Operation = "disconnect"
	ListSubscriptions Operation = "subscriptions"
	ListSubjects      Operation = "subjects"
	ListEvents        Operation = "events"
	ListLicences      Operation = "licences"

	BeginBackup Operation = "backup"
	ReadBackup  Operation = "read-backup"
	EndBackup   Operation = "end-backup"

	DescribeCluster Operation = "cluster"
	DrainNode       Operation = "drain-node"
	RemoveNode      Operation = "remove-node"
)

const (
	// MaxFilters is the most patterns that a durable subscription can have.
	MaxFilters = 8
	// MaxPageItems is the most that a part of a list has.
	MaxPageItems = 1000
	// DeadPrefix comes before a queue's subject in that of its dead letters.
	DeadPrefix = "_dead."
)

// IsDead reports whether a subject or a pattern is one of dead letters.
func IsDead(subject []byte) bool { return bytes.HasPrefix(subject, []byte(DeadPrefix)) }

// Admin is a request that is answered with ITEM frames and then OK, or with ERROR.
// Its content is JSON, as it is rare and will gain fields.
type Admin struct {
	Token     uint32    `json:"-"`
	Operation Operation `json:"operation"`
	// Pattern is what to purge or resend.
	Pattern string `json:"pattern,omitempty"`
	// Durable is what to put, or by its name, to remove.
	Durable Durable `json:"durable,omitzero"`
	// User is what to add or set, or by its name, to remove or describe.
	User     User   `json:"user,omitzero"`
	Password []byte `json:"password,omitempty"`
	// Namespace is given Limits.
	Namespace Namespace `json:"namespace,omitzero"`
	Limits    Limits    `json:"limits,omitzero"`
	// Topic is what to create or set, or by its name, to delete or describe. Purge deletes its messages too.
	Topic Topic `json:"topic,omitzero"`
	Purge bool  `json:"purge,omitempty"`
	// Link is what to add or set, or by its two ends, to remove.
	Link Link `json:"link,omitzero"`
	// After continues a list behind this name or subject. A list has ended when it gives no item.
	After string `json:"after,omitempty"`
	// A list of connections, subscriptions, subjects, durables, queues or events has only what contains Match, and at most Limit items, unless that is 0.
	Match string `json:"match,omitempty"`
	Limit int    `json:"limit,omitempty"`
	// Deepest lists the durables or queues that have most messages, in that order, and in one part.
	Deepest bool `json:"deepest,omitempty"`
	// Connection is what to disconnect, or unless 0, the only one to list, or whose subscriptions to list.
	Connection uint32 `json:"connection,omitempty"`
	// Backup is the token of the request that began the backup to read or end.
	Backup uint32 `json:"backup,omitempty"`
	// Node is what to drain or remove.
	Node uint32 `json:"node,omitempty"`
	// Since leaves out of the history what is not later.
	Since time.Time `json:"since,omitzero"`
}

// OnlyLooks reports whether an operation changes nothing and gives away no message, so that a viewer may ask for it.
func (o Operation) OnlyLooks() bool {
	switch o {
	case ListDurables, ListQueues, DescribeStore, DescribeUser, ListUsers, ListNamespaces, DescribeTopic, ListTopics, ListLinks,
		DescribeStatus, ListHistory, ListConnections, ListSubscriptions, ListSubjects, ListEvents, ListLicences, DescribeCluster:
		return true
	}
	return false
}

// Durable describes a durable subscription.
type Durable struct {
	Name    string   `json:"name"`
	Filters []string `json:"filters"`
	Shared  bool     `json:"shared"`
	// Expiry removes it once it has had no member for so long, unless 0.
	Expiry time.Duration `json:"expiry_ns"`
	// From is the least ID of the stored messages that a new one starts with, or 0 for none.
	From uint64 `json:"from,omitempty,string"`
	// RetryCount is set for a subscription that was made with one. It keeps nothing while it has no member.
	RetryCount *int `json:"retry_count,omitempty"`
}

// Check reports the first field that is not allowed.
func (d Durable) Check() error {
	err := cmp.Or(
		CheckDurableName(d.Name),
		CheckRange("the number of filters", len(d.Filters), 1, MaxFilters),
		CheckRange("the idle expiry", d.Expiry, 0, MaxTTL),
		checkFrom(d.From),
	)
	if d.RetryCount != nil {
		err = cmp.Or(err, checkRetryCount(*d.RetryCount))
	}
	for _, filter := range d.Filters {
		err = cmp.Or(err, CheckPattern(filter), checkPublic([]byte(filter)))
	}
	return err
}

// Backlog is what a durable subscription or a queue is owed.
type Backlog struct {
	// Owed counts the messages that are not acknowledged, delivered or not.
	Owed int `json:"owed"`
	// Oldest is when the first of them was stored.
	Oldest time.Time `json:"oldest,omitzero"`
}

// DurableInfo is the state of a durable subscription.
type DurableInfo struct {
	Durable
	Backlog
	Owner   string `json:"owner"`
	Members int    `json:"members"`
	// Expired and Dropped count what was removed while it was owed.
	Expired uint64 `json:"expired"`
	Dropped uint64 `json:"dropped"`
	// Failures is how many it has had in a row, if it has a retry count.
	Failures int `json:"failures,omitempty"`
}

// QueueInfo is the state of a subject's queue.
type QueueInfo struct {
	Subject string `json:"subject"`
	Backlog
	DeadLetters int `json:"dead_letters"`
}

// StoreInfo is the state of a broker's store.
type StoreInfo struct {
	Messages   int   `json:"messages"`
	Bytes      int64 `json:"bytes"`
	LimitBytes int64 `json:"limit_bytes"`
	Transient  bool  `json:"transient"`
	// Failure is why it takes no messages at present, or "".
	Failure string `json:"failure,omitempty"`
}

// Item is a part of the answer to an Admin request. One field is set.
type Item struct {
	Token     uint32         `json:"-"`
	Durable   *DurableInfo   `json:"durable,omitempty"`
	Queue     *QueueInfo     `json:"queue,omitempty"`
	Store     *StoreInfo     `json:"store,omitempty"`
	User      *UserInfo      `json:"user,omitempty"`
	Namespace *NamespaceInfo `json:"namespace,omitempty"`
	Topic     *Topic         `json:"topic,omitempty"`
	Link      *LinkInfo      `json:"link,omitempty"`

	Status       *Status           `json:"status,omitempty"`
	Connection   *ConnectionInfo   `json:"connection,omitempty"`
	Subscription *SubscriptionInfo `json:"subscription,omitempty"`
	Subject      *SubjectInfo      `json:"subject,omitempty"`
	Event        *Event            `json:"event,omitempty"`
	Licence      *LicenceInfo      `json:"licence,omitempty"`
	Backup       *BackupInfo       `json:"backup,omitempty"`
	Cluster      *ClusterInfo      `json:"cluster,omitempty"`
	// Count is how many messages were purged or resent.
	Count int `json:"count,omitempty"`
}

// Append appends the frames. The fields must be valid, or they may be too long.
func (a Admin) Append(dst []byte) []byte { return appendDocument(dst, TypeAdmin, a.Token, a) }

// Append appends the frames.
func (i Item) Append(dst []byte) []byte { return appendDocument(dst, TypeItem, i.Token, i) }

// ParseAdmin parses an ADMIN frame. It leaves the values unchecked.
func ParseAdmin(f Frame, more *More) (a Admin, err error) {
	token, err := parseDocument(f, more, "ADMIN", &a)
	a.Token = token
	return a, err
}

// ParseItem parses an ITEM frame.
func ParseItem(f Frame, more *More) (i Item, err error) {
	token, err := parseDocument(f, more, "ITEM", &i)
	i.Token = token
	return i, err
}
