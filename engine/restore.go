package engine

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/gannetmq/gannet/engine/internal/backup"
)

var (
	// ErrBackupDamaged says that a backup is not as it was written, or is cut short.
	ErrBackupDamaged = backup.ErrDamaged
	// ErrBackupOfDamage says that a backup is a true copy of a store that fails its check.
	ErrBackupOfDamage = backup.ErrStoreDamaged
)

// RestoreReport describes what Restore has made.
type RestoreReport struct {
	StoreReport
	// Created is when the backup began.
	Created time.Time
	// Partitions is 0 unless it was that of a cluster. The directory then founds a new one.
	Partitions int
}

// Restore makes a data directory of what client.Conn.Backup has written. It uses Dir, which
// must be empty or not exist, and KeyFile. Nothing appears there until all of the backup has been
// verified and has passed CheckStore. Progress counts each byte twice, for those two steps.
func Restore(ctx context.Context, source io.Reader, config StoreConfig, progress Progress) (RestoreReport, error) {
	if config.Dir == "" {
		return RestoreReport{}, errors.New("there is no data directory to restore into: set Dir")
	}
	if progress == nil {
		progress = func(int64, int64) {}
	}
	label, report, err := backup.Restore(ctx, source, backup.Config{Dir: config.Dir, KeyFile: config.KeyFile, Progress: progress})
	return RestoreReport{StoreReport(report), label.Created, label.Partitions}, err
}
