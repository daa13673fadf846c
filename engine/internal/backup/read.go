package backup

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/gannetmq/gannet/codec"
)

var (
	// ErrDamaged marks the refusal of a backup that is not as it was written.
	ErrDamaged = errors.New("the backup is damaged")

	errForeign = errors.New("this is not a Gannet backup, or its start is damaged; one that was compressed must be unpacked first")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// reader takes an archive only as Write makes it, so that no byte goes unchecked: a
// tar.Reader alone passes over padding, and takes an archive that ends between two members.
type reader struct {
	Label
	source io.Reader
	offset int64
	// sums is what the last member must hold, by the others so far.
	sums []byte
	seen map[string]bool
}

// newReader reads as far as the label.
func newReader(source io.Reader) (*reader, error) {
	r := &reader{source: source, seen: map[string]bool{}}
	h, err := r.header()
	if errors.Is(err, ErrDamaged) || err == nil && (h.Name != labelName || h.Size > maxLabelBytes) {
		return nil, errForeign
	} else if err != nil {
		return nil, err
	}
	var label []byte
	if err := r.member(h, func(_ string, content io.Reader) (err error) {
		label, err = io.ReadAll(content)
		return err
	}); err != nil {
		return nil, err
	}
	// A later format may give the other fields other types, which leaves Version set.
	if err := json.Unmarshal(label, &r.Label); r.Version > version {
		return nil, fmt.Errorf("the backup has format %d, and this Gannet reads format %d: restore it with the release that wrote it, or a later one", r.Version, version)
	} else if err != nil || r.Version != version || r.Bytes < r.offset || !r.Created.Equal(h.ModTime) || r.Partitions < 0 || r.Partitions > codec.MaxPartitions {
		return nil, damaged("%s does not say what it should", labelName)
	}
	return r, nil
}

// Read takes the end of the source for damage.
func (r *reader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	switch r.offset += int64(n); {
	case !errors.Is(err, io.EOF):
		return n, err
	case n > 0:
		return n, nil
	case r.Bytes == 0:
		return 0, damaged("it is cut short after %d bytes", r.offset)
	}
	return 0, damaged("it is cut short after %d of its %d bytes", r.offset, r.Bytes)
}

// extract gives each file to take, which must read all of it. None is to be trusted unless it returns nil.
func (r *reader) extract(take func(name string, content io.Reader) error) error {
	for {
		h, err := r.header()
		switch {
		case err != nil:
			return err
		case !h.ModTime.Equal(r.Created):
			return damaged("its member %.100q is from another backup", h.Name)
		case r.offset+h.Size > r.Bytes:
			return damaged("its member %.100q reaches beyond its size of %d bytes", h.Name, r.Bytes)
		case h.Name == sumsName:
			return r.finish(h)
		case !r.mayHave(h.Name):
			return damaged("it has a member %.100q, which is no file of a store", h.Name)
		case r.seen[h.Name]:
			return damaged("it has %s twice", h.Name)
		case len(r.seen) == maxFiles:
			return damaged("it has more than %d files", maxFiles)
		}
		if err := r.member(h, take); err != nil {
			return err
		}
		r.seen[h.Name] = true
	}
}

func (r *reader) header() (*tar.Header, error) {
	at, block := r.offset, make([]byte, blockBytes)
	if _, err := io.ReadFull(r, block); err != nil {
		return nil, err
	}
	h, err := tar.NewReader(bytes.NewReader(block)).Next()
	if errors.Is(err, io.EOF) && isZeros(block) {
		return nil, damaged("it ends at offset %d, without %s", at, sumsName)
	} else if err == nil {
		if proper, err := header(h.Name, h.Size, h.ModTime); err == nil && bytes.Equal(block, proper) {
			return h, nil
		}
	}
	return nil, damaged("the header at offset %d is not as Gannet writes it", at)
}

func (r *reader) member(h *tar.Header, take func(name string, content io.Reader) error) error {
	sum := sha256.New()
	if err := take(h.Name, io.TeeReader(io.LimitReader(r, h.Size), sum)); err != nil {
		return err
	}
	r.sums = appendSum(r.sums, sum.Sum(nil), h.Name)
	return r.skipZeros(paddingBytes(h.Size))
}

func isZeros(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

func (r *reader) skipZeros(count int64) error {
	at, data := r.offset, make([]byte, count)
	if _, err := io.ReadFull(r, data); err != nil || isZeros(data) {
		return err
	}
	return damaged("the %d bytes from offset %d must be zeros", count, at)
}

// finish reads from the checksums on.
func (r *reader) finish(h *tar.Header) error {
	// One more line is enough to name a file that is missing.
	listed, err := io.ReadAll(io.LimitReader(r, min(h.Size, int64(len(r.sums))+blockBytes)))
	if err != nil {
		return err
	}
	if !bytes.Equal(listed, r.sums) {
		return r.disagreement(listed)
	}
	if err := r.skipZeros(paddingBytes(h.Size) + trailerBytes); err != nil {
		return err
	}
	if _, err := io.ReadFull(r.source, make([]byte, 1)); err == nil {
		return damaged("more follows its end, at offset %d", r.offset)
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	if r.offset != r.Bytes {
		return damaged("it has %d bytes, and %s says %d", r.offset, labelName, r.Bytes)
	}
	for _, name := range r.neededFiles() {
		if !r.seen[name] {
			return damaged("it lacks %s", name)
		}
	}
	return nil
}

// disagreement explains the first line in which the checksums differ from the members.
func (r *reader) disagreement(listed []byte) error {
	same := 0
	for same < min(len(listed), len(r.sums)) && listed[same] == r.sums[same] {
		same++
	}
	nameIn := func(sums []byte) string {
		line, _, _ := bytes.Cut(sums[bytes.LastIndexByte(sums[:same], '\n')+1:], []byte("\n"))
		_, name, _ := bytes.Cut(line, []byte("  "))
		return string(name)
	}
	switch has, wants := nameIn(r.sums), nameIn(listed); {
	case has == wants && has != "":
		return damaged("%s fails its checksum", has)
	case r.mayHave(wants) && !r.seen[wants]:
		return damaged("it lacks %s", wants)
	case has != "":
		return damaged("it has %s where %s does not list that", has, sumsName)
	}
	return damaged("%s lists more than its files", sumsName)
}
