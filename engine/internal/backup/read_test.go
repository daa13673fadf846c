package backup

import (
	"bytes"
	"errors"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
)

func TestTheSampleIsWhatIsWritten(t *testing.T) {
	t.Parallel()
	if !bytes.Equal(pack(t, sampleFiles(t)), sample(t)) {
		t.Fatal("the same files give another archive: that needs a new format, and a reader for both")
	}
}

// smallest has each file that the reader insists on.
func smallest(t testing.TB) []byte {
	var files []member
	for i, name := range sampleLabel.neededFiles() {
		files = append(files, member{name, bytes.Repeat([]byte{'x'}, []int{0, 1, 512, 21}[i])})
	}
	return pack(t, files)
}

func TestNoByteCanChangeUnnoticed(t *testing.T) {
	t.Parallel()
	archive := smallest(t)
	_, err := unpack(archive)
	must(t, err)
	for at := range archive {
		bit := byte(1) << (at % 8)
		archive[at] ^= bit
		if _, err := unpack(archive); err == nil {
			t.Fatalf("a flip at offset %d has passed", at)
		}
		archive[at] ^= bit
	}
}

func TestAnArchiveThatIsCutShortIsRefused(t *testing.T) {
	t.Parallel()
	archive := smallest(t)
	for size := 0; size < len(archive); size += blockBytes / 2 {
		for _, cut := range []int{size, size + 1, size + blockBytes/2 - 1} {
			if _, err := unpack(archive[:cut]); cut < blockBytes {
				wantError(t, err, "not a Gannet backup")
			} else {
				wantError(t, err, "cut short")
			}
		}
	}
}

func TestALaterFormatIsRefusedByItsNumber(t *testing.T) {
	t.Parallel()
	_, err := unpack(repack(t, []member{{labelName, []byte(`{"bytes":"many","gannet_backup":2}`)}}))
	wantError(t, err, "has format 2, and this Gannet reads format 1")
}

func TestAClustersArchiveHasJustItsPartitions(t *testing.T) {
	t.Parallel()
	label := Label{Created: sampleLabel.Created, Partitions: 2}
	read := func(names ...string) error {
		var parts []disk.Part
		for _, name := range names {
			parts = append(parts, partOf(name, nil))
		}
		a, err := New(label, parts)
		var archive bytes.Buffer
		must(t, errors.Join(err, a.Write(&archive)))
		_, err = unpack(archive.Bytes())
		return err
	}
	needed := label.neededFiles()
	must(t, read(needed...))
	wantError(t, read(needed[1:]...), "lacks partitions/0/checkpoint")
	for _, name := range []string{"checkpoint", "node", "partitions/2/format", "partitions/0/member", "partitions/0/../../format"} {
		wantError(t, read(append(slices.Clip(needed), name)...), "no file of a store")
	}
}

func FuzzReader(f *testing.F) {
	f.Add(sample(f))
	f.Add(smallest(f))
	f.Add(pack(f, append(sampleFiles(f), member{"../escape", nil})))
	f.Fuzz(func(t *testing.T, archive []byte) {
		files, err := unpack(archive)
		for _, file := range files {
			if !filepath.IsLocal(file.name) {
				t.Fatalf("%q would have been written", file.name)
			}
		}
		if err != nil {
			return
		}
		if members := membersOf(t, archive); !reflect.DeepEqual(members[1:len(members)-1], files) {
			t.Fatal("tar finds other files")
		}
		if _, err := unpack(append(slices.Clip(archive), 0)); !errors.Is(err, ErrDamaged) {
			t.Fatalf("with one more byte: %v", err)
		}
	})
}

func FuzzLabel(f *testing.F) {
	for _, rest := range []string{`"partitions":8,"keys":["885bbf9d"]`, `"partitions":65`, `"partitions":-1`, `"partitions":"all"`} {
		f.Add([]byte(`{"gannet_backup":1,"created":"2027-01-08T20:23:27Z","bytes":20480,` + rest + `}`))
	}
	f.Fuzz(func(t *testing.T, label []byte) {
		r, err := newReader(bytes.NewReader(repack(t, []member{{labelName, label}})))
		if err != nil {
			return
		}
		if stores := len(r.stores()); stores < 1 || stores > codec.MaxPartitions {
			t.Fatalf("accepted %+v", r.Label)
		}
		for _, name := range r.neededFiles() {
			if !r.mayHave(name) || !filepath.IsLocal(name) {
				t.Fatalf("%+v needs %q, which it must not have", r.Label, name)
			}
		}
	})
}
