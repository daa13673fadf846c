package disk

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// scratched is a file whose second sector cannot be read.
type scratched struct {
	content []byte
	failure error
}

func (s scratched) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 2*sectorBytes {
		return copy(p, s.content[min(offset, sectorBytes):sectorBytes]), s.failure
	}
	return copy(p, s.content[offset:]), nil
}

func TestBadSectorReadsAsZeros(t *testing.T) {
	want := noise(1, 3*sectorBytes+5)
	got, err := readSectors(scratched{want, syscall.EIO}, int64(len(want)))
	must(t, err)
	if clear(want[sectorBytes : 2*sectorBytes]); !bytes.Equal(got, want) {
		t.Fatal("the sectors around a bad one are not as they were")
	}
	if _, err := readSectors(scratched{want, syscall.ESTALE}, int64(len(want))); !errors.Is(err, syscall.ESTALE) {
		t.Fatalf("an error that is not a bad sector has become %v", err)
	}
}

func TestKeptFilesAreNeverOverwritten(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, dir).Close())
	e, err := Examine(dir)
	must(t, err)
	checkpoint := File{Kind: Checkpoint}
	for _, content := range []string{"first", "second"} {
		must(t, errors.Join(e.Write(checkpoint, []byte(content)), e.Keep(checkpoint), e.Keep(checkpoint)))
	}
	must(t, e.Close())
	for name, want := range map[string]string{"checkpoint": "first", "checkpoint.2": "second", "checkpoint.3": ""} {
		if got, _ := os.ReadFile(filepath.Join(dir, damagedName, name)); string(got) != want {
			t.Fatalf("%s holds %q, not %q", name, got, want)
		}
	}
}
