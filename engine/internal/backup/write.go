package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
)

// Archive is a backup whose files are chosen, and not yet read.
type Archive struct {
	Label
	parts []disk.Part
}

// New returns the archive of some parts. It sets the label's Version and Bytes.
func New(label Label, parts []disk.Part) (*Archive, error) {
	if len(parts) > maxFiles {
		return nil, fmt.Errorf("the store has %d files, and a backup may have %d", len(parts), maxFiles)
	}
	a := &Archive{Label: label}
	a.Version, a.Bytes, a.Created = version, 0, a.Created.UTC().Truncate(time.Second)
	rest, sums := int64(trailerBytes), sumBytes(labelName)
	for _, part := range parts {
		rest, sums = rest+memberBytes(part.Bytes), sums+sumBytes(part.Name)
	}
	for { // until the label has room for a size that includes its own
		label, err := json.Marshal(a.Label)
		if err != nil {
			return nil, err
		}
		label = append(label, '\n')
		size := memberBytes(int64(len(label))) + rest + memberBytes(sums)
		if size == a.Bytes {
			a.parts = append([]disk.Part{partOf(labelName, label)}, parts...)
			return a, nil
		}
		a.Bytes = size
	}
}

func partOf(name string, content []byte) disk.Part {
	return disk.Part{Name: name, Bytes: int64(len(content)), Content: bytes.NewReader(content)}
}

// Write writes the archive, once.
func (a *Archive) Write(w io.Writer) error {
	var sums []byte
	buffer := make([]byte, copyBytes)
	for _, part := range a.parts {
		sum := sha256.New()
		part.Content = io.TeeReader(part.Content, sum)
		if err := a.writeMember(w, part, buffer); err != nil {
			return err
		}
		sums = appendSum(sums, sum.Sum(nil), part.Name)
	}
	if err := a.writeMember(w, partOf(sumsName, sums), buffer); err != nil {
		return err
	}
	_, err := w.Write(make([]byte, trailerBytes))
	return err
}

func (a *Archive) writeMember(w io.Writer, part disk.Part, buffer []byte) error {
	block, err := header(part.Name, part.Bytes, a.Created)
	if err != nil {
		return fmt.Errorf("%s: %w", part.Name, err)
	}
	if _, err := w.Write(block); err != nil {
		return err
	}
	if n, err := io.CopyBuffer(w, io.LimitReader(part.Content, part.Bytes), buffer); err != nil {
		return err
	} else if n < part.Bytes {
		return fmt.Errorf("%s ends after %d of its %d bytes", part.Name, n, part.Bytes)
	}
	_, err = w.Write(make([]byte, paddingBytes(part.Bytes)))
	return err
}
