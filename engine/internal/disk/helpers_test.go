package disk

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/wal"
)

const testSegmentBytes = 100_000

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // it never fails
	return data
}

func open(t *testing.T, dir string) Volume {
	t.Helper()
	v, err := Open(dir, testSegmentBytes, nil)
	must(t, err)
	t.Cleanup(func() { must(t, v.Close()) })
	return v
}

func recovered(t *testing.T, v Volume, from uint64) (entries []wal.Entry) {
	t.Helper()
	must(t, v.Recover(from, func(e wal.Entry) error {
		e.Data = bytes.Clone(e.Data)
		entries = append(entries, e)
		return nil
	}))
	return entries
}

func add(t *testing.T, v Volume, data []byte) wal.Entry {
	t.Helper()
	entry, err := v.Append(data)
	must(t, err)
	return entry
}

func sameEntry(a, b wal.Entry) bool {
	return a.Index == b.Index && a.Term == b.Term && a.Segment == b.Segment && a.Offset == b.Offset && bytes.Equal(a.Data, b.Data)
}

// onBoth runs a test on each kind of volume. Reopen closes it and opens it again, short of Recover.
func onBoth(t *testing.T, test func(t *testing.T, v Volume, reopen func() Volume)) {
	t.Run("memory", func(t *testing.T) {
		v := Memory(testSegmentBytes)
		recovered(t, v, 1)
		test(t, v, func() Volume {
			must(t, v.Close())
			return v
		})
	})
	t.Run("directory", func(t *testing.T) {
		dir := t.TempDir()
		v := open(t, dir)
		recovered(t, v, 1)
		test(t, v, func() Volume {
			must(t, v.Close())
			v = open(t, dir)
			return v
		})
	})
}

// expectFiles checks the list, and that the sizes are those of the content.
func expectFiles(t *testing.T, v Volume, want ...File) {
	t.Helper()
	if got := v.Files(); !slices.Equal(got, want) {
		t.Fatalf("files %v, want %v", got, want)
	}
	var sum int64
	for _, f := range want {
		data, err := v.Read(f)
		if must(t, err); v.Size(f) != int64(len(data)) {
			t.Errorf("%v has %d bytes, and its size is %d", f, len(data), v.Size(f))
		}
		sum += int64(len(data))
	}
	if v.Bytes() != sum {
		t.Errorf("the files have %d bytes, and the volume counts %d", sum, v.Bytes())
	}
}
