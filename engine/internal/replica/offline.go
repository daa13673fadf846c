package replica

import (
	"errors"

	"github.com/gannetmq/gannet/engine/internal/disk"
)

// Stopped is the record of a copy whose node is not running, for a check or a repair.
type Stopped struct {
	dir    string
	record record
}

// Inspect returns a *wal.DamageError if the record is lost. A node then sets the copy aside.
func Inspect(dir string) (*Stopped, error) {
	r, err := readRecord(dir)
	return &Stopped{dir, r}, err
}

// IsAlone reports whether the copy is the only voter, so that no other can replace it.
func (s *Stopped) IsAlone() bool { return s.record.isAlone() }

// Condemn has the copy ask to be rebuilt from the others once its node runs. To repair it would make it differ from them.
func (s *Stopped) Condemn(damage error) error {
	s.record.Unfit = damage.Error()
	return s.record.write(s.dir)
}

// SetAside returns where the files are that an empty copy has taken the place of, or "".
func (s *Stopped) SetAside() string {
	if kept := directory(s.dir).damaged(); s.record.Applied == 0 && exists(kept) {
		return kept
	}
	return ""
}

// Repaired follows a repair, which leaves a new checkpoint and no log.
func (s *Stopped) Repaired() error {
	r := &s.record
	r.Term++
	r.Vote, r.Applied, r.Terms = 0, 1, []entryID{{0, r.Term}}
	return r.write(s.dir)
}

// CheckValue returns the damage to the directory of a Value, and changes nothing.
func CheckValue(dir string) (damage []error, err error) {
	examined, err := disk.Examine(dir)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, examined.Close()) }()
	if examined.BadFormat != nil {
		damage = append(damage, examined.BadFormat)
	}
	if examined.Bytes() == 0 { // it waits for its first transfer
		return damage, nil
	}
	next, _, err := readValue(examined)
	if isDamage(err) {
		return append(damage, err), nil
	} else if err != nil {
		return nil, err
	}
	audit, err := examined.Audit(next)
	if err != nil {
		return nil, err
	}
	faults, err := audit.Damage()
	for _, fault := range faults {
		damage = append(damage, fault)
	}
	return damage, err
}
