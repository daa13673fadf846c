package replica

import (
	"errors"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/engine/internal/mesh"
)

// ErrEmpty says that a copy has never had its group's state, or has lost all of it.
var ErrEmpty = errors.New("the copy is empty")

// Survivor is the files of a stopped node from which a group can go on, when its majority is lost for good.
type Survivor struct {
	// Dir is the copy's directory, or if that is empty, the one that has been set aside.
	Dir string
	// Damaged says that they were set aside for more than their record, and need a repair.
	Damaged bool

	home   directory
	record record
}

// FindSurvivor only completes a transfer that was being put in place, as a start would.
func FindSurvivor(dir string, node mesh.ID) (*Survivor, error) {
	s := &Survivor{Dir: dir, home: directory(dir)}
	if err := s.home.finishSwap(); err != nil {
		return nil, err
	}
	err := s.read(node)
	if errors.Is(err, ErrEmpty) {
		s.Dir = s.home.damaged()
		err = s.read(node)
		s.Damaged = !s.record.isAlone()
	}
	return s, err
}

func (s *Survivor) read(node mesh.ID) error {
	if !exists(s.Dir) {
		return ErrEmpty
	}
	files, err := disk.Examine(s.Dir)
	if err != nil {
		return err
	}
	hasFiles, hasLog := files.Bytes() > 0, files.Tail() > 1 // see Found
	if err := files.Close(); err != nil {
		return err
	}
	if s.record, err = readRecord(s.Dir); isDamage(err) && hasLog {
		s.record, err = recordAnew(node), nil
	}
	if isDamage(err) || err == nil && (!hasFiles || s.record.Applied == 0) {
		return ErrEmpty
	}
	return err
}

// recordAnew takes the place of one that is lost. Its term must be above all in the log,
// and no group has had an election for each second since 1970.
func recordAnew(node mesh.ID) record {
	self := newMember(node)
	return record{Self: self, Term: uint64(time.Now().Unix()), Applied: 1, Voters: []member{self}, Terms: []entryID{{0, 1}}}
}

// MakeAlone makes it the copy, and that the only voter. All of its log then counts
// as committed. The other copies must be wiped before they come back.
func (s *Survivor) MakeAlone() error {
	r := &s.record
	r.Term, r.Vote, r.AloneFrom = r.Term+1, 0, r.Term+1
	r.Voters, r.Learners, r.Doubt, r.Unfit = []member{r.Self}, nil, 0, ""
	if err := r.write(s.Dir); err != nil || s.Dir == string(s.home) {
		return err
	}
	if err := move(string(s.home), s.home.old()); err != nil {
		return err
	}
	return move(s.Dir, string(s.home))
}
