package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
	"github.com/gannetmq/gannet/engine/internal/replica"
)

// A backup has a connection to the leader of each partition. It sends the group's number as a byte,
// and gets a manifest in JSON and then the files, as fast as it reads.
const (
	backupPurpose = "backup"
	// frozenDir is where those files wait.
	frozenDir        = "frozen"
	maxManifestBytes = 256 << 20
	spaceCheckEvery  = 100 * time.Millisecond
)

type manifest struct {
	Files   []frozenFile `json:"files"`
	Keys    []disk.KeyID `json:"keys"`
	Failure string       `json:"failure,omitempty"`
}

type frozenFile struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

// Backup returns the files of a directory from which the cluster can be founded again, and the keys that they need.
// They must be read in order. The other nodes keep them until ctx ends.
func (n *Node) Backup(ctx context.Context) (parts []disk.Part, keys []disk.KeyID, err error) {
	if err := n.CatchUp(ctx); err != nil {
		return nil, nil, err
	}
	for group := range n.roster().voters {
		m, content, err := n.fetch(ctx, group)
		if err != nil {
			return nil, nil, err
		}
		dir := ""
		if group != replica.CatalogGroup {
			dir = filepath.ToSlash(partition.Dir("", int(group)))
		}
		for _, f := range m.Files {
			parts = append(parts, disk.Part{Name: path.Join(dir, f.Name), Bytes: f.Bytes, Content: content})
		}
		keys = append(keys, m.Keys...)
	}
	slices.Sort(keys)
	return parts, slices.Compact(keys), nil
}

// fetch waits for a partition to have a leader. Any copy of the catalog that has caught up will do.
func (n *Node) fetch(ctx context.Context, group replica.GroupID) (m manifest, content io.Reader, err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	n.news.until(limited, surveyEvery, func() bool {
		source := n.self
		if group != replica.CatalogGroup {
			source = n.gather(ctx).group(group).Leader
		}
		if source == 0 {
			err = codec.Errorf(codec.CodeNoMajority, "a backup needs all partitions, and %v has no leader", group)
		} else if m, content, err = n.fetchFrom(ctx, source, group); err != nil {
			err = fmt.Errorf("node %d cannot give %v: %w", source, group, err)
		}
		return err == nil
	})
	return m, content, err
}

func (n *Node) fetchFrom(ctx context.Context, source mesh.ID, group replica.GroupID) (m manifest, content io.Reader, err error) {
	var conn net.Conn
	if source == n.self {
		var far net.Conn
		conn, far = net.Pipe()
		n.workers.Go(func() { n.serveBackup(far) })
	} else if conn, err = n.Mesh.Dial(ctx, source, backupPurpose); err != nil {
		return m, nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err := conn.Write([]byte{byte(group)}); err != nil {
		return m, nil, err
	}
	decoder := json.NewDecoder(io.LimitReader(conn, maxManifestBytes))
	if err = decoder.Decode(&m); err == nil && m.Failure != "" {
		err = errors.New(m.Failure)
	}
	return m, io.MultiReader(decoder.Buffered(), conn), err
}

func (n *Node) serveBackup(conn net.Conn) {
	ctx, cancel := context.WithCancel(n.life)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	var group [1]byte
	if _, err := io.ReadFull(conn, group[:]); err != nil {
		return
	}
	dir := filepath.Join(n.path(frozenDir), rand.Text())
	defer os.RemoveAll(dir) //nolint:errcheck // the next start tries again
	m, err := n.freeze(replica.GroupID(group[0]), dir)
	if err != nil {
		m = manifest{Failure: err.Error()}
	}
	go n.yieldSpace(ctx, cancel, dir, m.Files)
	text, _ := json.Marshal(m) // which has nothing that JSON lacks
	_, err = conn.Write(text)
	for i := 0; err == nil && i < len(m.Files); i++ {
		err = sendFile(conn, filepath.Join(dir, m.Files[i].Name))
	}
}

// sendFile removes it afterwards, as the store may be done with it too.
func sendFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return errors.Join(err, file.Close(), os.Remove(path))
}

// yieldSpace gives a backup up if the disk is nearly full, and has files that are kept only for that.
func (n *Node) yieldSpace(ctx context.Context, giveUp func(), dir string, files []frozenFile) {
	isKept := func(f frozenFile) bool {
		path := filepath.Join(dir, f.Name)
		return f.Bytes > 1<<20 && exists(path) && !disk.IsLinked(path)
	}
	if n.news.until(ctx, spaceCheckEvery, func() bool { return disk.IsNearlyFull(dir) && slices.ContainsFunc(files, isKept) }) {
		n.log().Warn("giving a backup up, as the disk is nearly full and the store needs the space of files that were kept for it")
		giveUp()
	}
}

// freeze makes a data directory of a group as it is now.
func (n *Node) freeze(group replica.GroupID, dir string) (m manifest, err error) {
	if group == replica.CatalogGroup {
		err = n.Catalog.CopyTo(dir)
	} else {
		err = errors.New("it no longer leads that")
		n.copies.whileLeading(int(group), func(p *partition.Partition) { m.Keys, err = p.Freeze(dir) })
	}
	if err != nil {
		return m, err
	}
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			m.Files = append(m.Files, frozenFile{name, info.Size()})
		}
		return err
	})
	return m, err
}
