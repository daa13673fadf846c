package replicatest

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

// Drive makes the appends of some directories fail.
type Drive struct{ failure atomic.Pointer[error] }

// Fail has them return an error, or with nil work again.
func (d *Drive) Fail(err error) { d.failure.Store(&err) }

// Mount returns a directory on the drive.
func (d *Drive) Mount(dir disk.Directory) disk.Directory { return mounted{dir, d} }

type mounted struct {
	disk.Directory
	drive *Drive
}

func (m mounted) AppendSome(entries []wal.Entry) (int, error) {
	if err := m.drive.failure.Load(); err != nil && *err != nil {
		return 0, *err
	}
	return m.Directory.AppendSome(entries)
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(Tick / 2) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting until %s", what)
		}
	}
}
