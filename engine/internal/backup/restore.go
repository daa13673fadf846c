package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/gannetmq/gannet/codec"
	"github.com/gannetmq/gannet/engine/internal/catalog"
	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mend"
	"github.com/gannetmq/gannet/engine/internal/mesh"
	"github.com/gannetmq/gannet/engine/internal/partition"
)

// ErrStoreDamaged marks the refusal of a true copy of a store that was damaged.
var ErrStoreDamaged = errors.New("the backup is intact, but the store in it is damaged")

// Config says where to restore.
type Config struct {
	Dir, KeyFile string
	// Progress counts each byte twice: as it is unpacked, and as it is checked.
	Progress func(doneBytes, totalBytes int64)
}

// Restore makes a data directory of an archive, or else changes nothing.
func Restore(ctx context.Context, source io.Reader, config Config) (_ Label, report mend.Report, err error) {
	packer, err := disk.NewPacker(config.KeyFile, codec.Uncompressed)
	if err != nil {
		return Label{}, report, err
	}
	metered := &meter{source: source, check: ctx.Err}
	r, err := newReader(metered)
	if err != nil {
		return Label{}, report, err
	}
	loader := partition.Loader{Config: partition.Config{Dir: "the backup", KeyFile: config.KeyFile}, Packer: packer}
	for _, key := range r.Keys { // before the long part
		if err := loader.CheckKey(key); err != nil {
			return Label{}, report, err
		}
	}
	stage, err := newStage(config.Dir, r.stores())
	if err != nil {
		return Label{}, report, err
	}
	defer func() { err = errors.Join(err, stage.close()) }()

	metered.check = func() error {
		config.Progress(r.offset, 2*r.Bytes)
		return ctx.Err()
	}
	if err := r.extract(stage.write); err != nil {
		return Label{}, report, err
	}
	report, err = check(r.Partitions, mend.Config{Dir: stage.dir, KeyFile: config.KeyFile, Interrupted: ctx.Err, Progress: func(doneBytes, totalBytes int64) {
		config.Progress(r.Bytes+int64(float64(doneBytes)/float64(max(totalBytes, 1))*float64(r.Bytes)), 2*r.Bytes)
	}})
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return Label{}, mend.Report{}, err
	}
	return r.Label, report, stage.commit()
}

// check is the store's own, once a cluster's partitions have become the copies of a first node.
// It names files as the archive does, since the directory is about to go.
func check(partitions int, config mend.Config) (report mend.Report, err error) {
	for index := range partitions {
		if err := partition.Thaw(partition.Dir(config.Dir, index), mesh.Founder); err != nil {
			return report, err
		}
	}
	if partitions == 0 {
		report, err = mend.Check(config)
	} else {
		report, err = mend.Node{Config: config}.Check()
	}
	if err != nil {
		return report, err
	}
	damage, err := catalog.Check(config.Dir)
	if damage = append(report.Damage, damage...); err != nil || len(damage) == 0 {
		return report, err
	}
	return report, fmt.Errorf("%w: %s", ErrStoreDamaged, strings.ReplaceAll(damage[0].Error(), config.Dir+string(filepath.Separator), ""))
}

// meter calls check before each read.
type meter struct {
	source io.Reader
	check  func() error
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.check(); err != nil {
		return 0, err
	}
	return m.source.Read(p)
}
