package mend

import (
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gannetmq/gannet/wal"
)

var seeds = flag.Int("seeds", 30, "how many random cases each test has")

type injury uint8

const (
	flip injury = iota
	cut
	blank
	scramble
	vanish
	injuries
)

// wound is an injury to a file. Any value is valid.
type wound struct {
	Injury injury
	File   uint8
	Offset uint32
	Bytes  uint16
}

func randomWound(r *rand.Rand) wound {
	return wound{injury(r.IntN(int(injuries))), uint8(r.Uint32()), r.Uint32() >> r.IntN(24), uint16(r.IntN(1 << r.IntN(13)))}
}

// inflict returns the file that it has damaged.
func (w wound) inflict(s *specimen, version files) string {
	paths := s.named("")
	path := paths[int(w.File)%len(paths)]
	content := version[path]
	if len(content) == 0 {
		return path
	}
	at := int(w.Offset % uint32(len(content)))
	part := content[at:min(at+1+int(w.Bytes), len(content))]
	switch w.Injury % injuries {
	case flip:
		content[at] ^= 1 << (w.Bytes % 8)
	case cut:
		version[path] = content[:at]
	case blank:
		clear(part)
	case scramble:
		_, _ = rand.NewChaCha8([32]byte{byte(w.Offset), byte(w.Bytes)}).Read(part)
	default:
		delete(version, path)
	}
	return path
}

func forSeeds(t *testing.T, test func(*testing.T, *rand.Rand)) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 1))) })
	}
}

// namesAnotherFormat reports whether damage has made a store look like that of another release.
func namesAnotherFormat(version files) bool {
	text := string(version["format"])
	return len(text) > 19 && text[:19] == "gannet data format " && text[19] != '1' && text[19] >= '0' && text[19] <= '9' ||
		strings.HasPrefix(text, "gannet data format 1") && len(text) > 20 && text[20] >= '0' && text[20] <= '9'
}

func TestOneWoundCostsOnlyWhatItTouches(t *testing.T) {
	bothSpecimens(t, func(t *testing.T, s *specimen) {
		forSeeds(t, func(t *testing.T, r *rand.Rand) {
			w, version := randomWound(r), s.clone()
			path := w.inflict(s, version)
			if t.Logf("%+v in %s", w, path); namesAnotherFormat(version) {
				return
			}
			o, touched := s.repair(t, version), s.touched(version)
			if len(touched) > 0 {
				o.wantSaid(t, "is damaged at offset")
			}
			// After a search, a plain record that could be posing as the one before it is given up.
			if w.Injury == blank || w.Injury == scramble {
				o.wantLost(t, touched, 1)
			} else {
				o.wantLost(t, touched, 0)
			}
			for number, m := range o.messages {
				if s.messages[number].owed && !m.owed && path != "checkpoint" {
					t.Fatalf("message %d is no longer owed", number)
				}
			}
		})
	})
}

// survive starts, checks and repairs a store with any damage.
func (s *specimen) survive(t *testing.T, wounds []wound) {
	version := s.clone()
	for _, w := range wounds {
		t.Logf("%+v in %s", w, w.inflict(s, version))
	}
	if namesAnotherFormat(version) {
		return
	}
	served, err := look(t, s.plant(t, version))
	o := s.repair(t, version)
	if err != nil {
		if _, damaged := errors.AsType[*wal.DamageError](err); len(o.Damage) == 0 || !damaged && !strings.Contains(err.Error(), "format") {
			t.Fatalf("a start fails with %q, and a check finds %v", err, o.Damage)
		}
		return
	}
	o.wantLost(t, s.lostIn(t, served), 0)
	if len(o.Damage) == 0 && !slices.Equal(o.lost, s.lostIn(t, served)) {
		t.Fatal("a check has passed a store with messages that cannot be read")
	}
}

func TestManyWoundsLeaveOnlyTrueMessages(t *testing.T) {
	bothSpecimens(t, func(t *testing.T, s *specimen) {
		forSeeds(t, func(t *testing.T, r *rand.Rand) {
			wounds := make([]wound, 2+r.IntN(8))
			for i := range wounds {
				wounds[i] = randomWound(r)
			}
			s.survive(t, wounds)
		})
	})
}

func FuzzRecovery(f *testing.F) {
	keyFiles, specimens := map[bool]string{true: writeKey(f, "1")}, map[bool]*specimen{}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 8 {
		script, err := binary.Append(nil, binary.LittleEndian, []wound{randomWound(r), randomWound(r)})
		must(f, err)
		f.Add(i%2 == 0, script)
	}
	f.Fuzz(func(t *testing.T, withKey bool, script []byte) {
		wounds := make([]wound, min(len(script)/binary.Size(wound{}), 32))
		_, err := binary.Decode(script, binary.LittleEndian, wounds)
		if must(t, err); specimens[withKey] == nil {
			specimens[withKey] = newSpecimen(t, keyFiles[withKey])
		}
		specimens[withKey].survive(t, wounds)
	})
}
