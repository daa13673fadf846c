package catalog

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/gannetmq/gannet/wal"
)

// Check returns the damage to the catalog of a data directory, and changes nothing.
func Check(dataDir string) (damage []error, err error) {
	if !Exists(dataDir) {
		return nil, nil
	}
	j := &journal{dir: filepath.Join(dataDir, dirName)}
	if j.log, err = wal.Open(j.dir, wal.Options{}); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, j.log.Close()) }()
	segments, err := j.log.Segments()
	if err != nil {
		return nil, err
	}
	audit, err := j.log.Audit(append(segments, 1)[0])
	if err != nil || len(segments) == 0 && audit.IsNew() {
		return nil, err
	}
	faults, err := audit.Damage()
	for _, fault := range faults {
		damage = append(damage, j.withRemedy(fault))
	}
	return damage, err
}

// withRemedy offers no repair, since the change that is lost may be one that took a right away.
func (j *journal) withRemedy(damage error) error {
	return fmt.Errorf("%w: %v; put %s back from a copy, or move it aside and add the users, topics and links again", ErrDamaged, damage, j.dir) //nolint:errorlint // or it would be taken for damage that a repair mends
}

// ErrDamaged marks the errors of a catalog that is damaged.
var ErrDamaged = errors.New("the users cannot be read")
