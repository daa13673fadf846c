package replica

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/gannetmq/gannet/engine/internal/disk"
)

const sampleRecord = `{"self":4294967303,"term":3,"vote":8589934593,"applied":9,"voters":[4294967303,8589934593],"learners":[12884901890],` +
	`"terms":[{"index":4,"term":2}],"doubt":11,"unfit":"x","alone_from":1}`

var sampleMessage = &pb.Message{
	Type: pb.MsgApp.Enum(), From: new(uint64(2<<32 | 1)), To: new(uint64(1<<32 | 7)), Term: new(uint64(3)), Index: new(uint64(8)), Commit: new(uint64(8)),
	Entries: []*pb.Entry{{Index: new(uint64(9)), Term: new(uint64(3)), Data: []byte{}}, {Index: new(uint64(10)), Term: new(uint64(3)), Data: bytes.Repeat([]byte("x"), 200)}},
}

func framed(group GroupID, m *pb.Message) []byte {
	return slices.Concat(messageParts(group, proto.CloneOf(m), m.Entries)...)
}

func TestTheRecordIsAsSpecified(t *testing.T) {
	r, err := parseRecord("member", disk.Protect([]byte(sampleRecord)))
	if text, _ := json.Marshal(r); err != nil || string(text) != sampleRecord || r.Self.node() != 1 {
		t.Fatalf("it reads as %s: %v", text, err)
	}
}

func TestFramesAreAsSpecified(t *testing.T) {
	if f, err := parseFrame(framed(5, sampleMessage), 2); err != nil || f.group != 5 || !proto.Equal(f.message, sampleMessage) {
		t.Fatalf("a message reads as %v: %v", f.message, err)
	}
	if _, err := parseFrame(framed(5, sampleMessage), 3); !errors.Is(err, errFrame) {
		t.Fatal("a node can speak for another")
	}
	for want, got := range map[string][]byte{
		"0501" + "0100000000000000" + "0200000000000000" + "0300000000000000":                                      fixedFrame(5, kindQuestion, &question{1, 2, 3}),
		"0502" + "0100000000000000" + "01" + "0200000000000000" + "0300000000000000" + "0400000000000000" + "0001": fixedFrame(5, kindReport, &report{1, true, Pressure{2, 3, 4, false, true}}),
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("a frame is %x, not %s", got, want)
		}
	}
}

func FuzzFrame(f *testing.F) {
	f.Add(framed(0, sampleMessage))
	f.Add(fixedFrame(0, kindQuestion, &question{1, 2, 3}))
	f.Add(fixedFrame(0, kindReport, &report{Member: 2 << 32}))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := parseFrame(data, 2)
		if err != nil || first.message == nil {
			return
		}
		again, err := parseFrame(framed(first.group, first.message), 2)
		if err != nil || !slices.EqualFunc(again.message.Entries, first.message.Entries, func(a, b *pb.Entry) bool {
			return a.GetIndex() == b.GetIndex() && a.GetTerm() == b.GetTerm() && a.GetType() == b.GetType() && bytes.Equal(a.Data, b.Data)
		}) {
			t.Fatalf("%v is sent on as %v: %v", first.message, again.message, err)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(sampleRecord))
	f.Fuzz(func(t *testing.T, text []byte) {
		first, err := parseRecord("member", disk.Protect(text))
		if err != nil {
			if !isDamage(err) {
				t.Fatal(err)
			}
			return
		}
		text, _ = json.Marshal(first)
		if again, err := parseRecord("member", disk.Protect(text)); err != nil || !reflect.DeepEqual(again, first) {
			t.Fatalf("%v comes back as %v: %v", first, again, err)
		}
	})
}

func parcelOf(f disk.File, content []byte) []byte {
	var parcel bytes.Buffer
	_ = writeParcel(&parcel, f, disk.PartOf("", content)) // to memory
	return parcel.Bytes()
}

func readerOf(stream []byte) *parcelReader {
	return &parcelReader{in: bufio.NewReader(bytes.NewReader(stream))}
}

func FuzzTransfer(f *testing.F) {
	offer := proto.CloneOf(sampleMessage)
	offer.Type, offer.Entries, offer.Snapshot = pb.MsgSnap.Enum(), nil, (&record{Voters: []member{1}}).snapshot(entryID{1, 1})
	offer.Snapshot.Data = make([]byte, 8)
	message, _ := proto.Marshal(offer)
	f.Add(message, parcelOf(checkpointFile, []byte("content")))
	f.Fuzz(func(t *testing.T, message, stream []byte) {
		if m, err := readerOf(parcelOf(disk.File{}, message)).message(2); err == nil && m.Snapshot.Metadata == nil {
			t.Fatalf("%v has passed", m)
		}
		if file, data, err := readerOf(stream).parcel(); err == nil && !bytes.HasPrefix(stream, parcelOf(file, data)) {
			t.Fatalf("%x reads as %v with %x", stream, file, data)
		}
	})
}

func TestAParcelThatHasChangedIsRefused(t *testing.T) {
	parcel := parcelOf(checkpointFile, []byte("content"))
	parcel[len(parcel)-5] ^= 1
	if _, _, err := readerOf(parcel).parcel(); !errors.Is(err, errParcel) {
		t.Fatal(err)
	}
}
