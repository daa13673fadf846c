package catalog

import (
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/gannetmq/gannet/engine/internal/disk"
)

// Snapshot is the files of a catalog at one moment.
type Snapshot struct {
	Parts []disk.Part
	open  []*os.File
}

// Snapshot is for a catalog that has a directory. No change is made from before
// it calls meanwhile until it returns, so what that copies fits the catalog.
func (c *Catalog) Snapshot(meanwhile func()) (*Snapshot, error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	s := new(Snapshot)
	if err := s.take(c.journal); err != nil {
		s.Close()
		return nil, err
	}
	meanwhile()
	return s, nil
}

// take opens the segments, of which there are two at most but for failures.
func (s *Snapshot) take(j *journal) error {
	end, err := j.log.End()
	if err != nil {
		return err
	}
	s.Parts = []disk.Part{disk.SealPart(dirName, end)}
	segments, err := j.log.Segments()
	for i := 0; i < len(segments) && segments[i] <= end.Tail; i++ {
		file, err := os.Open(j.log.Path(segments[i]))
		if err != nil {
			return err
		}
		s.open = append(s.open, file)
		size := end.TailBytes
		if segments[i] < end.Tail {
			if size, err = file.Seek(0, io.SeekEnd); err != nil {
				return err
			}
		}
		s.Parts = append(s.Parts, disk.Part{Name: path.Join(dirName, filepath.Base(file.Name())), Bytes: size, Content: io.NewSectionReader(file, 0, size)})
	}
	return err
}

// Close closes the files.
func (s *Snapshot) Close() {
	for _, file := range s.open {
		_ = file.Close() // it was only read
	}
}
