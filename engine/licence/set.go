package licence

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gannetmq/gannet/codec"
)

// Set is a broker's licences. The zero Set limits nothing. A Set never changes,
// and is safe for concurrent use.
type Set struct {
	files []*file
	// deciding is the best file of each namespace.
	deciding map[codec.Namespace]*file
}

type file struct {
	Terms
	path string
	// invalid says why the terms do not count, if they do not.
	invalid error
}

// Load reads licence files, and verifies them with the public key in keyFile.
// An invalid licence is no error as long as it names a namespace, which is then
// refused.
func Load(keyFile string, files []string) (Set, error) {
	if keyFile == "" {
		if len(files) > 0 {
			return Set{}, errors.New("there are licences, but no licence key to verify them with")
		}
		return Set{}, nil
	}
	key, err := ReadPublicKey(keyFile)
	if err != nil {
		return Set{}, err
	}
	s := Set{deciding: map[codec.Namespace]*file{}}
	for _, path := range files {
		l, err := Read(path)
		if err != nil {
			return Set{}, err
		}
		f := &file{l.Terms, path, l.Verify(key)}
		s.files = append(s.files, f)
		if rival := s.deciding[f.Namespace]; rival == nil || f.supersedes(rival) {
			s.deciding[f.Namespace] = f
		}
	}
	return s, nil
}

// supersedes prefers a valid licence, then the one that lasts longer, then the larger.
func (f *file) supersedes(rival *file) bool {
	if f.invalid != nil || rival.invalid != nil {
		return f.invalid == nil
	}
	return cmp.Or(f.Expires.Compare(rival.Expires), cmp.Compare(f.Connections, rival.Connections)) > 0
}

func (f *file) fault(now time.Time) error {
	switch {
	case f.invalid != nil:
		return fmt.Errorf("the licence for %v is invalid: %w", f.Namespace, f.invalid)
	case f.Expired(now):
		return fmt.Errorf("the licence for %v expired at the end of %s (UTC)", f.Namespace, f.Expires.Format(time.DateOnly))
	}
	return nil
}

// Admits returns how many connections a namespace may have, which is 0 for any
// number if it has no licence. The error says why it may have no new one. It names
// no file, and so can be shown to a client.
func (s Set) Admits(ns codec.Namespace, now time.Time) (maxConnections int, err error) {
	f := s.deciding[ns]
	if f == nil {
		return 0, nil
	}
	if err := f.fault(now); err != nil {
		return 0, err
	}
	return f.Connections, nil
}

// Faults names each file that is invalid, and each that has expired without a renewal.
func (s Set) Faults(now time.Time) (faults []error) {
	for _, f := range s.files {
		if err := f.fault(now); err != nil && (f.invalid != nil || s.deciding[f.Namespace] == f) {
			faults = append(faults, fmt.Errorf("%s: %w", f.path, err))
		}
	}
	return faults
}

// InForce describes the one that counts for each namespace, in no order.
func (s Set) InForce(now time.Time) (all []codec.LicenceInfo) {
	for _, f := range s.deciding {
		info := codec.LicenceInfo{Namespace: f.Namespace, Connections: f.Connections, Expires: f.Expires}
		if err := f.fault(now); err != nil {
			info.Fault = err.Error()
		}
		all = append(all, info)
	}
	return all
}
