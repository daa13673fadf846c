package store_test

import (
	"bytes"
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

// These bytes are data format 1, which is on users' disks: they must stay readable.
var pinnedRecords = []string{
	// put durable with a retry count
	"18d1b773 26000000 02 0401670170016401e0d403010203612e3e016205017500c0fce2f9c132",
	// put durable
	"3068525b 20000000 02 0401670170016500000001016300017501c0fce2f9c132",
	// mark durable as idle
	"8b003dde 19000000 04 04016701700165c1fce2f9c132000000",
	// remove durable
	"a42601eb 10000000 03 04016701700165",
	// mark durable as having a member
	"02de6e87 14000000 04 0401670170016400000000",
	// publish
	`dd62e646 6a000000 01
		0180808080897a0980dddb01e0d4030401670170017510010100000000000000000000000000000504010000150084b203612e78900600016b000162
		03612e79781c0087b1017191e803000000000000020000016e000000000400000001717878`,
	// publish of a link's copy
	`c279cec3 49000000 01
		0682808080897a0080dddb01e0d40304016701700010000000000000000000000000000000000000000081808080897a100091b10172017178787878
		78787878`,
	// lease of a queue with an original address
	"1d675281 17000000 09 0401670170000401720171000107",
	// publish from a link's lane
	`a3a447c0 59000000 01
		0783808080897a0080dddb01e0d403040167017000100202000000000000000000000000000088808080808080800886808080808080800800000015
		0090b1046e656172036661727878787878787878`,
	// ack
	"e1f2f355 12000000 05 040167017001640201",
	// fail
	"dff08192 13000000 06 04016701700164030401",
	// bury
	"7bfbf6e2 10000000 07 04016701700801",
	// revive
	"3b22848d 16000000 08 0401670170b480e3f9c1320801",
	// lease of a queue
	"3bb8a840 15000000 09 040167017000020171000105",
	// lease of a durable
	"01271fd4 13000000 09 04016701700101640203",
	// remove
	"56a6a253 14000000 0a 029881e3f9c13212020f01",
	// mark durable with failures
	"8b3c14c3 14000000 04 0401670170016400010002",
	// rules
	"5d55c62a 15000000 0b 01750103612e3e0103612e7a",
}

const (
	pinnedCheckpoint = `
		1207000080080884808080897a020002013e096368616e6e656c3a2a0001750103612e3e0103612e7a01040167017001016401e0d403000203612e3e
		016205017500010002010001020301000000000000000000000001000400000001020307010403612e78000001020162000000010201710101050100
		000000000000000000000200080000000a0000000001010000000000000102016e000001040172017101010701000000000000000000000001000c00
		000000000109046e65617203666172000001000101008c02a40101000000000000000000000004000200000005000000080000000f00000001049c88
		e3f9c1320000000001000000000000000000000001000a00000001040167017002016e81808080897a01710d646561642d6c65747465726564017501
		100101000000000000000000000000000004010580808080897a02000110030200000000000000000000000000008680808080808080080188808080
		808080800883808080897a01000310000231bbb1a8a5e93e87a31cbaa9d99680808080897a1042014f69d047b221857a976dff9d515280808080897a
		104d0073dbd03cb59567dee37252be963080808080897a`
	pinnedIndex = `
		00010107010080808080897a010000000101020383010100000000006aca000115151520201015010100010203030506000102020211111101000380
		ee3680ee3680ee36e80300e8030080ee3680ee36000100000005050000000101010101010000`
)

var pinnedSessionRecords = []string{
	// publish of two retained values with an assurance
	`5d1420dd 54000000 01
		0180808080897a0080dddb01e0d40302000000100000000000000000000000000000000000000000001100e0b103612e780278787878787878781100
		e0b103612e78027878787878787878`,
	// put durable that is a session
	"b8bb69e6 24000000 02 02000009246d7174742f752f610000000000017500c0fce2f9c132",
	// filter
	"3767ef2b 1d000000 0c 02000009246d7174742f752f6101620100000000",
	// filter removed
	"b6ec691f 19000000 0c 02000009246d7174742f752f61016200",
	// filter with a share, which asks for the retained values
	"be968b0b 30000000 0c 02000009246d7174742f752f6103612e3e01810e0203612e3e01610a2473686172652f752f7301",
	// exchange
	"8956f4ed 1b000000 0d 02000009246d7174742f752f618202020200",
	// exchange that is over
	"69b7b577 1b000000 0d 02000009246d7174742f752f618202000001",
	// will
	"87b347b8 1c000000 0e 02000009246d7174742f752f61090477696c6c",
}

const (
	pinnedSessionCheckpoint = `
		0807000080080382808080897a020002013e096368616e6e656c3a2a00017502013e096368616e6e656c3a2a00010200000109246d7174742f752f61
		00000000000175c0fce2f9c13200000000000103612e3e810e0203612e3e01610a2473686172652f752f730182020202090477696c6c010000000000
		0000000000000100040000000101000100000000000000000000000100040000000001010403612e7800000100010100542201000000000000000000
		000002000200000005000000000100000000000000000000000100040000000000000000000000`
	pinnedSessionIndex = `
		00010102010080808080897a010001000011000100210080dddb010000000000`
)

func unhex(t failer, text string) []byte {
	data, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	must(t, err)
	return data
}

// sampleScript writes each kind of record. It leaves no map with two entries, whose order in a checkpoint is free.
func sampleScript(t failer) script {
	s, space := newScript(t), spaces[1]
	s.do(store.AppendPutDurable(nil, space, &codec.Durable{Name: "d", Filters: []string{"a.>", "b"}, Shared: true, Expiry: time.Minute, From: 1, RetryCount: new(3)}, "u", false, start))
	s.do(store.AppendPutDurable(nil, space, &codec.Durable{Name: "e", Filters: []string{"c"}}, "u", true, start))
	d, e := s.state.Durable(space, []byte("d")), s.state.Durable(space, []byte("e"))
	s.do(store.AppendMarkDurable(nil, e, store.Mark{IdleSince: start + 1}))
	s.do(store.AppendRemoveDurable(nil, e))
	s.do(store.AppendMarkDurable(nil, d, store.Mark{}))
	p := s.record(
		message{subjects: []string{"a.x", "b", "a.y"}, priority: 2, payload: 1, key: "k"},
		message{subjects: []string{"q", "q"}, priority: 1, payload: 2, toAny: true, split: true, notify: "n", ttl: time.Second},
	)
	p.Space, p.Sender, p.User, p.Instance, p.Sequence, p.Heard = space, 9, []byte("u"), instances[1], codec.Sequence{Next: 5, Floor: 4}, true
	s.do(p.Append(nil, unpacked{}))
	copied := s.record(toQueue("q").crossed("r"))
	copied.Space, copied.CopyOf = space, p.ID+1
	s.do(copied.Append(nil, unpacked{}))
	s.do(store.AppendLease(nil, s.fx.Grown[0], 7))
	linked := s.record(to("far").crossed("near"))
	linked.Space, linked.Instance, linked.Sequence = space, instances[2], codec.Sequence{Next: codec.InLane(1, 8), Floor: codec.InLane(1, 6)}
	s.do(linked.Append(nil, unpacked{}))
	s.do(store.AppendAck(nil, space, "d", between(1, 2)))
	s.do(store.AppendFail(nil, space, "d", 3, between(2, 3)))
	s.do(store.AppendBury(nil, space, between(4, 5)))
	s.do(store.AppendRevive(nil, space, start+500, between(4, 5)))
	s.do(store.AppendLease(nil, s.fx.Moved[0].To, 5))
	s.do(store.AppendLease(nil, d.Lanes[0], 3))
	s.do(store.AppendRemove(nil, store.Evicted, start+600, []codec.Span{{From: 9, To: 11}, {From: 3, To: 4}}))
	s.do(store.AppendMarkDurable(nil, d, store.Mark{Told: store.Losses{Dropped: 1}, Failures: 2}))
	s.do(store.AppendRules(nil, "u", codec.Rules{Allow: []string{"a.>"}, Deny: []string{"a.z"}}))
	return s
}

func (s script) records() (records [][]byte) {
	for _, entry := range s.log {
		records = append(records, entry.record)
	}
	return records
}

// sessionScript does the same for retained values and sessions.
func sessionScript(t failer) script {
	s, k := newScript(t), store.SessionKey{Space: spaces[0], Name: sessionNames[0]}
	value := to("a.x")
	value.retain, value.assurance = true, codec.AtLeastOnce
	s.send(value, value)
	s.subscribe(k.Name)
	s.do(k.AppendFilter(nil, "b", &store.Filter{}, false))
	s.do(k.AppendFilter(nil, "b", nil, false))
	s.do(k.AppendFilter(nil, "a.>", &store.Filter{Options: 0x701, Patterns: []string{"a.>", "a"}, Share: shareName}, true))
	s.do(k.AppendExchange(nil, store.Exchange{ID: 258, Stage: store.AwaitsPubrec, Number: 2}, false))
	s.do(k.AppendExchange(nil, store.Exchange{ID: 258}, true))
	s.do(k.AppendWill(nil, store.Will{ID: 9, Message: []byte("will")}))
	return s
}

var samples = map[string]struct {
	script            func(failer) script
	records           []string
	checkpoint, index string
	messages, queued  int
}{
	"native":  {sampleScript, pinnedRecords, pinnedCheckpoint, pinnedIndex, 6, 3},
	"session": {sessionScript, pinnedSessionRecords, pinnedSessionCheckpoint, pinnedSessionIndex, 2, 0},
}

func TestTheFormatIsWrittenAsPinned(t *testing.T) {
	for name, sample := range samples {
		s := sample.script(t)
		s.takeCheckpoint()
		pinned := slices.Concat(sample.records, []string{sample.checkpoint, sample.index})
		for i, written := range append(s.records(), s.checkpoint, s.files[segment(1)].index) {
			if i >= len(pinned) || !bytes.Equal(written, unhex(t, pinned[i])) {
				t.Errorf("%s sample %d is now %x", name, i, written)
			}
		}
	}
}

func TestThePinnedFormatIsRead(t *testing.T) {
	for name, sample := range samples {
		replayed := newScript(t)
		for _, record := range sample.records {
			replayed.do(unhex(t, record))
		}
		r, err := store.Restore(unhex(t, sample.checkpoint))
		must(t, err)
		must(t, r.Files()[0].ParseIndex(unhex(t, sample.index)))
		restored, _, err := r.Finish()
		must(t, err)
		factsOf(restored).mustBe(t, factsOf(replayed.state))
		factsOf(restored).mustBe(t, factsOf(sample.script(t).state))
		if want := (store.Position{Entry: uint64(len(sample.records)), Key: 7}); r.Position != want || restored.Messages != sample.messages || restored.Queued != sample.queued {
			t.Errorf("%s: at %v, with %d messages and %d queued", name, r.Position, restored.Messages, restored.Queued)
		}
	}
}

func TestSlotsNeverChange(t *testing.T) {
	// The CRC32C of these nine digits is 0xE3069283.
	if slot := store.Slot([]byte("123456789")); slot != 0x19b {
		t.Errorf("slot %#x", slot)
	}
}

func TestSubjectsThatDifferInOneLetterSpreadOverThePartitions(t *testing.T) {
	for _, prefix := range []string{"jobs.", "orders.eu.", "md.S"} {
		homes := map[int]bool{}
		for letter := 'a'; letter <= 'z'; letter++ {
			homes[store.Home([]byte(prefix+string(letter)), 8)] = true
		}
		if len(homes) < 6 {
			t.Errorf("%s has %d of 8", prefix, len(homes))
		}
	}
}
