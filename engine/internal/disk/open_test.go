package disk

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/wal"
)

func put(t testing.TB, dir, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// snapshot returns the mode and content of all that is in dir, by path.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		var content []byte
		if !entry.IsDir() {
			content, err = os.ReadFile(path)
		}
		all[strings.TrimPrefix(path, dir)] = info.Mode().String() + string(content)
		return err
	}))
	return all
}

func expectRefusal(t *testing.T, dir, says string) error {
	t.Helper()
	must(t, os.Chmod(dir, 0o755))
	before := snapshot(t, dir)
	_, err := Open(dir, 0, nil)
	if err == nil || !strings.Contains(err.Error(), says) || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v, want an error with %q and the path", err, says)
	}
	if !maps.Equal(snapshot(t, dir), before) {
		t.Error("a directory that was refused has changed")
	}
	return err
}

func TestOpenRefusesWhatIsNotItsOwn(t *testing.T) {
	for _, c := range []struct{ file, content, says string }{
		{"notes.txt", "", `holds "notes.txt"`},
		{".hidden", "", "not a Gannet data directory"},
		{"checkpoint", "", `no file "format"`},
		{"format", "", "damaged"},
		{"format", "ext4\n", "damaged"},
		{"format", "gannet data format 2\n", `names data format "2"`},
	} {
		dir := t.TempDir()
		put(t, dir, c.file, c.content)
		_ = expectRefusal(t, dir, c.says)
	}
	_ = expectRefusal(t, put(t, t.TempDir(), "file", "text"), "not a directory")
}

func TestOpenRefusesADirectoryInUse(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	recovered(t, first, 1)
	put(t, dir, ".checkpoint123", "being written")
	if err := expectRefusal(t, dir, "in use"); !errors.Is(err, wal.ErrLocked) {
		t.Errorf("%v is not wal.ErrLocked", err)
	}
	must(t, first.Close())
	open(t, dir)
}

func TestOpenTakesWhatHoldsNothingYet(t *testing.T) {
	mounted, crashed, edited := t.TempDir(), t.TempDir(), t.TempDir()
	must(t, os.Mkdir(filepath.Join(mounted, "lost+found"), 0o700))
	put(t, crashed, ".format123", "gannet")
	put(t, edited, "format", "gannet data format 1\r\n")
	for _, dir := range []string{filepath.Join(t.TempDir(), "new", "data"), mounted, crashed, edited} {
		v := open(t, dir)
		recovered(t, v, 1)
		expectFiles(t, v, File{Segment, 1})
	}
}

func TestTheLayoutIsPrivate(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o755))
	v := open(t, dir)
	recovered(t, v, 1)
	add(t, v, []byte("a"))
	must(t, errors.Join(v.Write(File{Side, 2}, nil), v.Write(File{Index, 3}, nil), v.Write(File{Kind: Checkpoint}, nil), v.Reserve()))
	const folder, file = "drwx------", "-rw-------"
	want := map[string]string{
		"": folder, "/format": file + "gannet data format 1\n", "/checkpoint": file, "/reserve": file,
		"/log": folder, "/log/seal": file, "/log/00000000000000000001": file,
		"/side": folder, "/side/00000000000000000002": file, "/index": folder, "/index/00000000000000000003": file,
	}
	got := snapshot(t, dir)
	for path, content := range got {
		if want[path] == "" || !strings.HasPrefix(content, want[path]) {
			t.Errorf("%q is %.40q, want %q", path, content, want[path])
		}
	}
	if len(got) != len(want) {
		t.Errorf("%d names, want %d", len(got), len(want))
	}
}

func TestRecoverRemovesOnlyUnfinishedFiles(t *testing.T) {
	dir := t.TempDir()
	v := open(t, dir)
	recovered(t, v, 1)
	must(t, v.Close())
	put(t, dir, "side/notes.txt", "kept")
	put(t, dir, "index/7", "kept")
	before := snapshot(t, dir)
	for _, name := range []string{".checkpoint1", ".reserve22", "side/.00000000000000000002333", "index/.000000000000000000024"} {
		put(t, dir, name, "unfinished")
	}
	v = open(t, dir)
	recovered(t, v, 1)
	if expectFiles(t, v, File{Segment, 1}); !maps.Equal(snapshot(t, dir), before) {
		t.Errorf("the directory has %q", snapshot(t, dir))
	}
}

func TestATornTailIsNotCounted(t *testing.T) {
	dir := t.TempDir()
	v := open(t, dir)
	recovered(t, v, 1)
	add(t, v, []byte("a"))
	whole, err := v.Read(File{Segment, 1})
	must(t, errors.Join(err, v.Close()))
	put(t, dir, File{Segment, 1}.String(), string(whole)+"torn")
	v = open(t, dir)
	recovered(t, v, 1)
	if expectFiles(t, v, File{Segment, 1}); v.Bytes() != int64(len(whole)) {
		t.Errorf("%d bytes, want %d", v.Bytes(), len(whole))
	}
}

func TestTheReserveIsMadeOnceAndReleased(t *testing.T) {
	dir := t.TempDir()
	path, v := filepath.Join(dir, "reserve"), open(t, dir)
	v.Release()
	for range 2 {
		must(t, v.Reserve())
		first, err := os.Stat(path)
		must(t, errors.Join(err, v.Reserve(), v.Close()))
		v = open(t, dir)
		must(t, v.Reserve())
		second, err := os.Stat(path)
		if must(t, err); !os.SameFile(first, second) || first.Size() == 0 || first.Size() > reserveBytes || v.Bytes() != 0 {
			t.Errorf("the reserve has %d bytes, of which %d count, or was made again", first.Size(), v.Bytes())
		}
		v.Release()
		rest, err := os.Stat(path)
		if must(t, err); rest.Size() != first.Size()/4*3 {
			t.Errorf("a release leaves %d of its %d bytes", rest.Size(), first.Size())
		}
	}
}

func TestFreeBytesOfADirectoryThatIsYetToBeMade(t *testing.T) {
	dir := t.TempDir()
	if free, err := FreeBytes(filepath.Join(dir, "not", "yet")); err != nil || free <= 0 || len(snapshot(t, dir)) != 1 {
		t.Errorf("%d bytes, %v", free, err)
	}
}
