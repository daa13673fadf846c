package codec

// Topology says how a cluster spreads its persistent messages over its nodes.
type Topology uint8

// The topologies.
const (
	// PartitionReplica has many partitions, each on three nodes.
	PartitionReplica Topology = iota
	// Replicated has one partition, on every node.
	Replicated
	// Partitioned has many partitions, each on one node.
	Partitioned
)

var topologies = choices[Topology]{"the topology", PartitionReplica, []string{"partition-replica", "replicated", "partitioned"}}

func (t Topology) String() string { return topologies.word(t) }

// MarshalText returns the word.
func (t Topology) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads the word, in either case.
func (t *Topology) UnmarshalText(text []byte) error { return topologies.parse(t, text) }

// ClusterInfo is the state of a cluster, as one of its nodes sees it.
type ClusterInfo struct {
	// ID tells this cluster from any other.
	ID       string   `json:"id"`
	Topology Topology `json:"topology"`
	// Self is the node that answers.
	Self uint32 `json:"self"`
	// Nodes is in the order of their IDs.
	Nodes []NodeInfo `json:"nodes"`
	// Catalog holds the users, topics and links, and the list of nodes.
	Catalog GroupInfo `json:"catalog"`
	// Partitions has each at its index.
	Partitions []GroupInfo `json:"partitions"`
}

// NodeInfo is a member of a cluster.
type NodeInfo struct {
	ID uint32 `json:"id"`
	// Address is where the other nodes reach it, and ClientAddress where clients do.
	Address       string    `json:"address"`
	ClientAddress string    `json:"client_address"`
	State         NodeState `json:"state"`
}

// NodeState says what part a node takes in its cluster.
type NodeState string

// The states of a node. One that does not answer is down, whatever else it is.
const (
	NodeUp   NodeState = "up"
	NodeDown NodeState = "down"
	// NodeJoining has yet to catch up.
	NodeJoining NodeState = "joining"
	// NodeDraining is handing its partitions to the others, and NodeDrained has none left.
	NodeDraining NodeState = "draining"
	NodeDrained  NodeState = "drained"
)

// GroupInfo is the state of the copies of a partition, or of the catalog.
type GroupInfo struct {
	// Leader is the node that takes its changes, or 0 while there is none.
	Leader uint32 `json:"leader"`
	// Term rises with each election.
	Term uint64 `json:"term"`
	// Messages and Bytes are what a partition's leader stores.
	Messages int        `json:"messages"`
	Bytes    int64      `json:"bytes"`
	Copies   []CopyInfo `json:"copies"`
}

// CopyInfo is one node's copy of a partition, or of the catalog.
type CopyInfo struct {
	Node uint32   `json:"node"`
	Role CopyRole `json:"role"`
	// Lag is how many entries of the leader's log it lacks. An entry is one batch of messages or changes.
	Lag uint64 `json:"lag"`
}

// CopyRole says what a copy does for its group.
type CopyRole string

// The roles of a copy.
const (
	RoleLeader   CopyRole = "leader"
	RoleFollower CopyRole = "follower"
	// RoleLearner has no vote: it is being filled, or the group has voters enough.
	RoleLearner CopyRole = "learner"
)
