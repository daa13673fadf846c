package replica

import (
	"encoding/binary"
	"errors"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// A frame is for one group. Its body is a Raft message in protobuf, or the
// fields of a question or a report as little-endian integers.
//
//	| group 1 | kind 1 | body |
type frame struct {
	group GroupID
	// One of these is set.
	message  *pb.Message
	question *question
	report   *report
}

const (
	kindMessage = iota
	kindQuestion
	kindReport

	frameHeadBytes = 2
)

// The numbers of Message.Entries and Entry.Data in protobuf.
const entriesField, dataField = 7, 4

var errFrame = errors.New("it is no frame of a Raft group")

// messageParts returns a frame in parts, which spares the entries' data a copy.
func messageParts(group GroupID, m *pb.Message, entries []*pb.Entry) [][]byte {
	// Marshalling fails only for strings and required fields, which these types lack.
	marshal := proto.MarshalOptions{}.MarshalAppend
	m.Entries = nil
	head, _ := marshal(append(make([]byte, 0, 128), byte(group), kindMessage), m)
	parts := make([][]byte, 0, 1+2*len(entries))
	for _, e := range entries {
		var scratch [40]byte
		fields, _ := marshal(scratch[:0], &pb.Entry{Term: e.Term, Index: e.Index, Type: e.Type})
		fields = protowire.AppendVarint(protowire.AppendTag(fields, dataField, protowire.BytesType), uint64(len(e.Data)))
		head = protowire.AppendVarint(protowire.AppendTag(head, entriesField, protowire.BytesType), uint64(len(fields)+len(e.Data)))
		head = append(head, fields...)
		parts, head = append(parts, head, e.Data), head[len(head):]
	}
	return append(parts, head)
}

func fixedFrame[T question | report](group GroupID, kind byte, body *T) []byte {
	data, _ := binary.Append([]byte{byte(group), kind}, binary.LittleEndian, body) // both have a fixed size
	return data
}

// parseFrame keeps nothing of data.
func parseFrame(data []byte, from mesh.ID) (f frame, err error) {
	if len(data) < frameHeadBytes {
		return f, errFrame
	}
	f.group = GroupID(data[0])
	sound := false
	switch kind, body := data[1], data[frameHeadBytes:]; kind {
	case kindMessage:
		f.message = new(pb.Message)
		sound = proto.Unmarshal(body, f.message) == nil && isSound(f.message, from)
	case kindQuestion:
		f.question, sound = parseFixed[question](body)
	case kindReport:
		f.report, sound = parseFixed[report](body)
		sound = sound && f.report.Member.node() == from
	}
	if !sound {
		return f, errFrame
	}
	return f, nil
}

func parseFixed[T question | report](body []byte) (*T, bool) {
	value := new(T)
	n, err := binary.Decode(body, binary.LittleEndian, value)
	return value, err == nil && n == len(body)
}

// isSound reports whether a node may send a message. Raft trusts its input, and panics on the rest.
func isSound(m *pb.Message, from mesh.ID) bool {
	if member(m.GetFrom()).node() != from || m.GetFrom() == m.GetTo() || m.GetTerm() == 0 {
		return false
	}
	for i, e := range m.Entries {
		if e.GetIndex() != m.GetIndex()+1+uint64(i) || e.GetTerm() > m.GetTerm() || e.GetType() != pb.EntryNormal && e.GetType() != pb.EntryConfChange {
			return false
		}
	}
	switch m.GetType() {
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgTimeoutNow:
		return true
	default:
		return false
	}
}
