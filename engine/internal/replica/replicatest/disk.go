package replicatest

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gannetmq/gannet/engine/internal/disk"
	"github.com/gannetmq/gannet/wal"
)

// Drive makes the appends of some directories fail or hang.
type Drive struct {
	failure atomic.Pointer[error]
	hung    sync.RWMutex
}

// Hang has them wait until release is called.
func (d *Drive) Hang() (release func()) {
	d.hung.Lock()
	return d.hung.Unlock
}

// Fail has them return an error, or with nil work again.
func (d *Drive) Fail(err error) { d.failure.Store(&err) }

// Mount returns a directory on the drive.
func (d *Drive) Mount(dir disk.Directory) disk.Directory { return mounted{dir, d} }

type mounted struct {
	disk.Directory
	drive *Drive
}

func (m mounted) AppendSome(entries []wal.Entry) (int, error) {
	m.drive.hung.RLock()
	defer m.drive.hung.RUnlock()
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
