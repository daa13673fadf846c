package backup

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mend"
)

// The sample was taken from a broker, and is never to be made again: later releases must read it.
const (
	samplePath = "testdata/format1.tar"
	sampleKey  = "testdata/format1.key"
	sampleSide = "side/00000000000000000001"
	sampleTail = "log/00000000000000000006"
)

var sampleLabel = Label{Version: 1, Created: time.Date(2027, 1, 8, 20, 23, 27, 0, time.UTC), Bytes: 20480, Keys: []disk.KeyID{0x885bbf9d}}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func sample(t testing.TB) []byte {
	archive, err := os.ReadFile(samplePath)
	must(t, err)
	return archive
}

type member struct {
	name    string
	content []byte
}

// membersOf reads an archive as any tar does.
func membersOf(t testing.TB, archive []byte) (members []member) {
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return members
		}
		must(t, err)
		content, err := io.ReadAll(r)
		must(t, err)
		members = append(members, member{h.Name, content})
	}
}

// sampleFiles leaves out the label and the checksums.
func sampleFiles(t testing.TB) []member {
	members := membersOf(t, sample(t))
	return members[1 : len(members)-1]
}

// repack makes an archive of members as they are.
func repack(t testing.TB, members []member) []byte {
	var archive bytes.Buffer
	for _, m := range members {
		must(t, (&Archive{Label: sampleLabel}).writeMember(&archive, partOf(m.name, m.content), nil))
	}
	return append(archive.Bytes(), make([]byte, trailerBytes)...)
}

// pack makes an archive whose label and checksums fit its files.
func pack(t testing.TB, files []member) []byte {
	var parts []disk.Part
	for _, f := range files {
		parts = append(parts, partOf(f.name, f.content))
	}
	a, err := New(sampleLabel, parts)
	must(t, err)
	var archive bytes.Buffer
	must(t, a.Write(&archive))
	return archive.Bytes()
}

// unpack reads an archive as Restore does, without a disk.
func unpack(archive []byte) (files []member, err error) {
	r, err := newReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	err = r.extract(func(name string, source io.Reader) error {
		content, err := io.ReadAll(source)
		files = append(files, member{name, content})
		return err
	})
	return files, err
}

func restore(t *testing.T, source io.Reader, dir string) (mend.Report, error) {
	_, report, err := Restore(t.Context(), source, Config{Dir: dir, KeyFile: sampleKey, Progress: func(int64, int64) {}})
	return report, err
}

// tree returns all under a directory, with the content of files.
func tree(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		all[strings.TrimPrefix(path, dir)] = string(content)
		return err
	}))
	return all
}
