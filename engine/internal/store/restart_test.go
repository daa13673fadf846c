package store_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/store"
)

func TestASideFileWhoseMessagesAllWentMeanwhile(t *testing.T) {
	s := newScript(t)
	for _, subject := range []string{"a", "b"} {
		s.send(to(subject))
		s.roll()
	}
	s.send(to("c"))
	choices := []int{1, 0} // from the second file, one file
	s.random = func(int) (choice int) {
		if len(choices) > 0 {
			choice, choices = choices[0], choices[1:]
		}
		return choice
	}
	s.compact()
	s.purge(2, 3)
	s.forget()
	s.compact()
	s.send(to("d"))
	if n := len(s.state.Files()); n != 3 {
		t.Fatalf("%d files, want two segments and the side file", n)
	}
	s.describeAll()
	s.forget()
	s.expect("a", "c", "d")
	if n := len(s.state.Files()); n != 2 {
		t.Errorf("%d files, want the two segments", n)
	}
}

func TestAnOldIndexStaysRightWhenSubjectsGoAndCome(t *testing.T) {
	s := newScript(t)
	s.send(to("gone"), to("kept"))
	s.takeCheckpoint()
	s.purge(1, 2)
	s.send(to("new"))
	s.takeCheckpoint()
	s.restore()
	s.expect("kept", "new")
	s.describeAll()
	s.expect("kept", "new")
}

func TestRestartsWithoutIndexesDoNotGrowTheCheckpoint(t *testing.T) {
	s := newScript(t)
	s.send(to("a"), to("b"), to("c"))
	s.purge(1, 3)
	s.describeAll()
	size := len(s.checkpoint)
	s.describeAll()
	s.describeAll()
	if len(s.checkpoint) != size {
		t.Errorf("the checkpoint has grown from %d to %d bytes", size, len(s.checkpoint))
	}
}

func TestARevivedMessageExpiresOnTimeAfterTheClockWasSetBack(t *testing.T) {
	s := newScript(t)
	s.send(toQueue("a"))
	s.do(store.AppendBury(nil, spaces[0], between(1, 2)))
	s.do(store.AppendRevive(nil, spaces[0], start-1000, between(1, 2)))
	s.describeAll()
	if spans, _ := s.state.Expiring(start - 1000 + time.Hour.Milliseconds()); !slices.Equal(spans, between(1, 2)) {
		t.Errorf("expiring: %v", spans)
	}
}

func TestALastingMessageExpiresOnTimeOnceItIsNotOwed(t *testing.T) {
	s, m, due := newScript(t), toQueue("a"), start-1000+time.Hour.Milliseconds()
	m.assurance = codec.AtLeastOnce
	s.send(m)
	s.do(store.AppendBury(nil, spaces[0], between(1, 2)))
	s.do(store.AppendRevive(nil, spaces[0], start-1000, between(1, 2)))
	whileOwed, _ := s.state.Expiring(due)
	s.do(store.AppendAck(nil, spaces[0], "", between(1, 2)))
	if spans, _ := s.state.Expiring(due); len(whileOwed) > 0 || !slices.Equal(spans, between(1, 2)) {
		t.Errorf("expiring while owed: %v, and afterwards: %v", whileOwed, spans)
	}
}

func TestMessagesThatNoIndexHasAreCountedAsLost(t *testing.T) {
	s := newScript(t)
	s.subscribe("d", ">")
	s.send(to("a"), to("b"), toQueue("q"))
	s.roll()
	s.send(to("b"), toQueue("r"))
	s.takeCheckpoint()
	r, err := store.Restore(s.checkpoint)
	must(t, err)
	must(t, r.Files()[1].ParseIndex(s.files[segment(2)].index))
	state, missing, err := r.Finish()
	must(t, err)
	s.state = state
	s.expect("b", "r")
	if d := state.Durable(spaces[0], []byte("d")); missing != 3 || d.Len() != 1 || d.Lost.Dropped != 2 || state.Queued != 1 || state.Subjects() != 2 {
		t.Errorf("%d missing, %d owed, %d dropped, %d queued, %d subjects", missing, d.Len(), d.Lost.Dropped, state.Queued, state.Subjects())
	}
}

func TestAnIndexThatDoesNotBelongIsRefused(t *testing.T) {
	other := newScript(t)
	other.send(to("a"), to("b"), to("c"))
	other.takeCheckpoint()
	s := newScript(t)
	s.send(to("a"))
	s.roll()
	s.send(to("a"))
	s.takeCheckpoint()

	r, err := store.Restore(s.checkpoint)
	must(t, err)
	if r.Files()[0].ParseIndex(s.files[segment(2)].index) == nil {
		t.Error("a file took the index of the next")
	}
	must(t, r.Files()[0].ParseIndex(other.files[segment(1)].index))
	if _, _, err := r.Finish(); err == nil {
		t.Error("a file took the index of another store")
	}
}

func TestWhatIsCutShortIsRefused(t *testing.T) {
	h := sampleHistory(t)
	for n := range len(h.checkpoint) {
		if _, err := store.Restore(h.checkpoint[:n]); err == nil {
			t.Fatalf("a checkpoint of %d bytes was read from its first %d", len(h.checkpoint), n)
		}
	}
	for name, f := range h.files {
		for n := range len(f.index) {
			if (&store.File{Name: name}).ParseIndex(f.index[:n]) == nil {
				t.Fatalf("an index of %d bytes was read from its first %d", len(f.index), n)
			}
		}
	}
}

func TestEveryFlippedBitOfARecordIsFound(t *testing.T) {
	record := newScript(t).record(to("a")).Append(nil, unpacked{})
	for bit := range 8 * len(record) {
		damaged := slices.Clone(record)
		damaged[bit/8] ^= 1 << (bit % 8)
		if _, err := store.NextRecord(damaged); err == nil {
			t.Fatalf("bit %d was not noticed", bit)
		}
	}
}

// sampleHistory has a little of everything, and ends with a checkpoint.
func sampleHistory(t failer) *history {
	h := seeded(t, 3)
	for range 60 {
		h.step()
	}
	h.takeCheckpoint()
	return h
}
