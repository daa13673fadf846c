package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/disk"
)

func TestTheSampleIsRestored(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "not", "yet", "there")
	var done, total int64
	label, report, err := Restore(t.Context(), bytes.NewReader(sample(t)), Config{Dir: dir, KeyFile: sampleKey, Progress: func(doneBytes, totalBytes int64) {
		if doneBytes < done {
			t.Errorf("progress goes from %d to %d", done, doneBytes)
		}
		done, total = doneBytes, totalBytes
	}})
	must(t, err)
	if !reflect.DeepEqual(label, sampleLabel) || report.Messages != 3 || report.Durables != 1 || done != total || total != 2*label.Bytes {
		t.Fatalf("got %+v and %+v, at %d of %d", label, report, done, total)
	}
	wantSample(t, dir)
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
	users, err := catalog.Open(dir, nil)
	must(t, err)
	if names, topics := users.Names(), users.Topics(); !slices.Equal(names, []string{"ann"}) || len(topics) != 1 {
		t.Errorf("the users are %q, and the topics %v", names, topics)
	}
	must(t, users.Close())
}

func wantSample(t *testing.T, dir string, others ...string) {
	t.Helper()
	want := map[string]string{}
	for _, name := range append(others, "", "/log", "/side", "/index", "/catalog") {
		want[name] = ""
	}
	for _, f := range sampleFiles(t) {
		want["/"+f.name] = string(f.content)
	}
	if got := tree(t, dir); !maps.Equal(got, want) {
		t.Fatalf("%s holds %q", dir, slices.Sorted(maps.Keys(got)))
	}
}

// wantRefusal tries a target that does not exist and one that is empty, and checks that nothing changes.
func wantRefusal(t *testing.T, try func(dir string) error, text string) {
	t.Helper()
	root := t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "empty"), 0o700))
	before := tree(t, root)
	for _, dir := range []string{"new/store", "empty"} {
		wantError(t, try(filepath.Join(root, dir)), text)
		if after := tree(t, root); !maps.Equal(after, before) {
			t.Fatalf("%q are left", slices.Sorted(maps.Keys(after)))
		}
	}
}

func TestDamageIsNamedAndChangesNothing(t *testing.T) {
	t.Parallel()
	whole, all, files := sample(t), membersOf(t, sample(t)), sampleFiles(t)
	named := func(name string) func(member) bool { return func(m member) bool { return m.name == name } }
	without := func(members []member, name string) []member {
		return slices.DeleteFunc(slices.Clone(members), named(name))
	}
	changed := func(members []member, name string, change func(*member)) []member {
		members = slices.Clone(members)
		change(&members[slices.IndexFunc(members, named(name))])
		return members
	}
	renamed := func(to string) func(*member) { return func(m *member) { m.name = to } }
	flip := func(m *member) {
		m.content = bytes.Clone(m.content)
		m.content[len(m.content)-1] ^= 1
	}
	const other = "side/00000000000000000009"
	for name, c := range map[string]struct {
		archive []byte
		want    string
	}{
		"empty":          {nil, "not a Gannet backup"},
		"text":           {bytes.Repeat([]byte("no tar\n"), 999), "not a Gannet backup"},
		"another tar":    {repack(t, files), "not a Gannet backup"},
		"cut short":      {whole[:len(whole)/2], "cut short after 10240 of its 20480 bytes"},
		"twice":          {slices.Concat(whole, whole), "more follows its end"},
		"flipped":        {repack(t, changed(all, sampleSide, flip)), sampleSide + " fails its checksum"},
		"missing":        {repack(t, without(all, sampleSide)), "it lacks " + sampleSide},
		"missing last":   {repack(t, without(all, sampleTail)), "it lacks " + sampleTail},
		"no checksums":   {repack(t, without(all, sumsName)), "without SHA256SUMS"},
		"extra":          {repack(t, slices.Insert(slices.Clone(all), 3, member{other, nil})), "it has " + other + " where"},
		"repeated":       {repack(t, slices.Insert(slices.Clone(all), 1, all[4])), "it has log/seal twice"},
		"misnamed":       {repack(t, changed(all, sampleSide, renamed(other))), "it lacks " + sampleSide},
		"above":          {pack(t, changed(files, sampleSide, renamed("../escape"))), "no file of a store"},
		"above, within":  {pack(t, changed(files, sampleSide, renamed("log/../../escape"))), "no file of a store"},
		"absolute":       {pack(t, changed(files, sampleSide, renamed(filepath.Join(t.TempDir(), "x")))), "no file of a store"},
		"no users":       {pack(t, without(without(files, "catalog/seal"), "catalog/00000000000000000001")), "it lacks catalog/seal"},
		"store: flipped": {pack(t, changed(files, sampleSide, flip)), "the store in it is damaged: " + sampleSide + " is damaged at offset"},
		"store: missing": {pack(t, without(files, sampleSide)), "the store in it is damaged: " + sampleSide},
		"store: tail":    {pack(t, changed(files, sampleTail, flip)), "the store in it is damaged: " + sampleTail},
		"store: users":   {pack(t, changed(files, "catalog/00000000000000000001", flip)), "the users cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantRefusal(t, func(dir string) error {
				_, err := restore(t, bytes.NewReader(c.archive), dir)
				return err
			}, c.want)
		})
	}
}

func TestAMissingKeyIsRefusedFromTheLabelAlone(t *testing.T) {
	t.Parallel()
	wantRefusal(t, func(dir string) error {
		_, _, err := Restore(t.Context(), bytes.NewReader(sample(t)[:2*blockBytes]), Config{Dir: dir})
		return err
	}, "the backup is encrypted with key 885bbf9d, and no key file was given")
}

func TestAnInterruptedRestoreChangesNothing(t *testing.T) {
	t.Parallel()
	for _, at := range []int64{sampleLabel.Bytes / 2, sampleLabel.Bytes + 1} {
		wantRefusal(t, func(dir string) error {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, _, err := Restore(ctx, bytes.NewReader(sample(t)), Config{Dir: dir, KeyFile: sampleKey, Progress: func(doneBytes, _ int64) {
				if doneBytes >= at {
					cancel()
				}
			}})
			return err
		}, context.Canceled.Error())
	}
}

func TestOnlyAnEmptyTargetIsTaken(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	for _, dir := range []string{"mount/lost+found", "hidden/.git", "logs/log", "both/log", "both/" + disk.RestoringName} {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	must(t, os.WriteFile(filepath.Join(root, "file"), nil, 0o600))
	must(t, os.Symlink("mount", filepath.Join(root, "link")))
	_, err := restore(t, bytes.NewReader(sample(t)), filepath.Join(root, "link"))
	must(t, err)
	wantSample(t, filepath.Join(root, "mount"), "/lost+found")

	before := tree(t, root)
	for dir, want := range map[string]string{"mount": "is not empty", "hidden": `holds ".git"`, "logs": `holds "log"`, "both": `holds "log"`, "file": "not a directory"} {
		_, err := restore(t, bytes.NewReader(sample(t)), filepath.Join(root, dir))
		wantError(t, err, want)
	}
	if !maps.Equal(tree(t, root), before) {
		t.Fatal("a refusal has changed something")
	}
}

func TestAKillAtAnyStepLeavesNoStoreAndARestoreCanBeRunAgain(t *testing.T) {
	t.Parallel()
	for moves := range moveOrder {
		dir := t.TempDir()
		s, err := newStage(dir, []string{""})
		must(t, err)
		for _, f := range sampleFiles(t) {
			must(t, s.write(f.name, bytes.NewReader(f.content)))
		}
		for _, name := range moveOrder[:moves] {
			if name != disk.PartitionsName { // which the backup of a single broker lacks
				must(t, os.Rename(filepath.Join(s.dir, name), filepath.Join(dir, name)))
			}
		}
		must(t, s.lock.Close())

		wantError(t, disk.Claim(dir), "has not finished")
		_, err = restore(t, bytes.NewReader(sample(t)), dir)
		must(t, err)
		wantSample(t, dir)
	}
}

func TestAKilledRestoreIsClearedAwayThoughTheTargetWasMadeSince(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	s, err := newStage(dir, []string{""})
	must(t, err)
	must(t, s.lock.Close())
	must(t, os.Mkdir(dir, 0o700))
	_, err = restore(t, bytes.NewReader(sample(t)), dir)
	must(t, err)
	if _, err := os.Stat(s.dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s is left: %v", s.dir, err)
	}
}

// hook is a reader that calls a function, and has no bytes.
type hook func()

func (h hook) Read([]byte) (int, error) {
	h()
	return 0, io.EOF
}

func TestWhatHappensMeanwhileIsNotOverwritten(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "new")} {
		_, err := restore(t, io.MultiReader(bytes.NewReader(sample(t)), hook(func() {
			_, err := restore(t, bytes.NewReader(sample(t)), dir)
			wantError(t, err, "another restore")
			must(t, os.MkdirAll(dir, 0o700))
			must(t, os.WriteFile(filepath.Join(dir, "checkpoint"), []byte("mine"), 0o600))
		})), dir)
		if !errors.Is(err, fs.ErrExist) && (err == nil || !strings.Contains(err.Error(), "not empty")) {
			t.Fatalf("got %v", err)
		}
		if got := tree(t, dir); !maps.Equal(got, map[string]string{"": "", "/checkpoint": "mine"}) {
			t.Fatalf("%s holds %q", dir, got)
		}
	}
}
