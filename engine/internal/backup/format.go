// Package backup writes a data directory as one tar archive, and makes one of it
// again. docs/storage.md is the specification.
//
//	| backup.json | the files of the directory | SHA256SUMS | two blocks of zeros |
//
//	write.go    the archive, from the parts of snapshots
//	read.go     its files, with each byte verified
//	restore.go  a store that passes its own check
//	stage.go    a directory that appears whole or not at all
package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

const (
	version = 1

	labelName = "backup.json"
	sumsName  = "SHA256SUMS"

	blockBytes    = 512
	trailerBytes  = 2 * blockBytes
	maxLabelBytes = 64 << 10
	// maxFiles bounds the memory for the checksums. It is enough for 16 TiB.
	maxFiles  = 1 << 22
	copyBytes = 128 << 10
)

var (
	storeFile   = regexp.MustCompile(`^(format|checkpoint|log/seal|(log|side|index)/[0-9]{20})$`)
	catalogFile = regexp.MustCompile(`^(format|catalog/(seal|[0-9]{20}))$`)
)

// Label is the first member of an archive.
type Label struct {
	Version int       `json:"gannet_backup"`
	Created time.Time `json:"created"`
	// Bytes is the size of the whole archive.
	Bytes int64 `json:"bytes"`
	// Keys are those that its messages are encrypted with.
	Keys []disk.KeyID `json:"keys,omitempty"`
	// Partitions is 0 for the backup of a single broker.
	Partitions int `json:"partitions,omitempty"`
}

// stores returns what precedes the names of each store's files.
func (l *Label) stores() (prefixes []string) {
	if l.Partitions == 0 {
		return []string{""}
	}
	for index := range l.Partitions {
		prefixes = append(prefixes, filepath.ToSlash(partition.Dir("", index))+"/")
	}
	return prefixes
}

// mayHave reports whether a name is that of a file in such a directory.
func (l *Label) mayHave(name string) bool {
	return catalogFile.MatchString(name) || slices.ContainsFunc(l.stores(), func(prefix string) bool {
		rest, found := strings.CutPrefix(name, prefix)
		return found && storeFile.MatchString(rest)
	})
}

// neededFiles includes those without which the store's own check would see a new store, or one without users.
func (l *Label) neededFiles() (names []string) {
	for _, prefix := range l.stores() {
		names = append(names, prefix+"checkpoint", prefix+"format", prefix+"log/seal")
	}
	if l.Partitions > 0 {
		names = append(names, "format")
	}
	return append(names, "catalog/seal")
}

// header returns the only block that may precede such a member.
func header(name string, size int64, created time.Time) ([]byte, error) {
	var block bytes.Buffer
	err := tar.NewWriter(&block).WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: created, Format: tar.FormatUSTAR})
	return block.Bytes(), err
}

func paddingBytes(size int64) int64 { return -size & (blockBytes - 1) }

// memberBytes returns what a member takes in the archive.
func memberBytes(size int64) int64 { return blockBytes + size + paddingBytes(size) }

// appendSum appends a line as sha256sum writes it.
func appendSum(sums, sum []byte, name string) []byte { return fmt.Appendf(sums, "%x  %s\n", sum, name) }

func sumBytes(name string) int64 { return int64(2*sha256.Size + len("  \n") + len(name)) }
