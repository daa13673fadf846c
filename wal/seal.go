package wal

import (
	"errors"
	"hash/crc32"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// SealName is the name of the seal in a log's directory.
const SealName = "seal"

// The seal file has two slots, in different disk blocks. They are overwritten
// in turn, so a seal needs no free space and a torn one leaves the one before.
// The valid slot with the higher index counts.
//
//	| first index that is not sealed 8 | salt 4 | CRC32C 4 |
const (
	slotBytes   = 16
	slotSpacing = 4096
)

type seal struct {
	next  uint64 // entries before this one cannot be torn
	salt  uint32 // never 0
	spare int    // the slot to overwrite
}

// Seal durably notes that all entries so far are whole, so that Recover will
// not take damage in the last one for a torn write. It does nothing if there is no new entry.
func (l *Log) Seal() error {
	if !l.ready {
		return errNotReady
	}
	if l.seal.next == l.next {
		return nil
	}
	return l.writeSeal(l.next)
}

func (l *Log) sealPath() string { return filepath.Join(l.dir, SealName) }

func (l *Log) readSeal() error {
	l.seal = seal{}
	file, err := os.ReadFile(l.sealPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for i := range 2 {
		slot := file[min(i*slotSpacing, len(file)):]
		if len(slot) < slotBytes || le.Uint32(slot[12:]) != crc32.Checksum(slot[:12], castagnoli) {
			continue
		}
		if next := le.Uint64(slot); next > l.seal.next {
			l.seal = seal{next: next, salt: le.Uint32(slot[8:]), spare: 1 - i}
		}
	}
	if l.seal.next == 0 {
		return &DamageError{Path: l.sealPath(), Cause: "the seal is missing, or fails its checksums"}
	}
	return nil
}

func (s *seal) slot(next uint64) []byte {
	slot := le.AppendUint32(le.AppendUint64(nil, next), s.salt)
	return le.AppendUint32(slot, crc32.Checksum(slot, castagnoli))
}

func (l *Log) writeSeal(next uint64) error {
	f, err := os.OpenFile(l.sealPath(), os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(l.seal.slot(next), int64(l.seal.spare*slotSpacing))
	if err := errors.Join(err, l.sync(f), f.Close()); err != nil {
		return err
	}
	l.seal.next, l.seal.spare = next, 1-l.seal.spare
	return nil
}

// resetSeal writes both slots, which makes the seal or moves it back.
func (l *Log) resetSeal(next uint64) error {
	for l.seal.salt == 0 {
		l.seal.salt = rand.Uint32()
	}
	for range 2 {
		if err := l.writeSeal(next); err != nil {
			return err
		}
	}
	return nil
}
