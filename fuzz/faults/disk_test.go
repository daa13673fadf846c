//go:build system

package faults

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gannetmq/gannet/fuzz/rig"
)

// disk is an ext4 file system on a loop device, which can fill up or lose its
// power. A cut loses all that was not fsynced, which SIGKILL alone never does.
type disk struct {
	t          *testing.T
	image, dir string
}

func newDisk(t *testing.T, bytes int) *disk {
	t.Helper()
	home := t.TempDir()
	d := &disk{t: t, image: filepath.Join(home, "image"), dir: filepath.Join(home, "disk")}
	rig.Check(t, os.Mkdir(d.dir, 0o700))
	rig.Check(t, os.WriteFile(d.image, nil, 0o600))
	err := d.command("mkfs.ext4", "-q", "-m", "0", "-b", "4096", d.image, strconv.Itoa(bytes/kib)+"k")
	if err == nil {
		err = d.mount()
	}
	if err != nil {
		cannotRun(t, fmt.Errorf("a scratch disk needs root, loop devices and mkfs.ext4: %w", err))
	}
	t.Cleanup(d.unmount)
	return d
}

// data is the place for a data directory.
func (d *disk) data() string { return filepath.Join(d.dir, "data") }

func (d *disk) command(name string, args ...string) error {
	if output, err := exec.CommandContext(d.t.Context(), name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, output)
	}
	return nil
}

// mount turns off the kindnesses by which ext4 saves what nobody has fsynced.
// The loop device goes by itself with the mount.
func (d *disk) mount() error {
	return d.command("mount", "-o", "loop,commit=3600,noauto_da_alloc", d.image, d.dir)
}

// unmount may have to wait, because a process that another test is starting
// holds this one's descriptors for a moment.
func (d *disk) unmount() {
	d.t.Helper()
	var err error
	rig.Until(d.t, "the disk is not busy", func() bool {
		err = unix.Unmount(d.dir, 0)
		return !errors.Is(err, unix.EBUSY)
	})
	rig.Check(d.t, err)
}

// cut stops all writing at once, and flushes neither data nor journal.
func (d *disk) cut() {
	d.t.Helper()
	const shutdown, noLogFlush = 0x8004587D, 2 // EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH
	root, err := os.Open(d.dir)
	rig.Check(d.t, err)
	defer func() { _ = root.Close() }()

	// On a plain directory the ioctl would shut down the machine's own file system.
	var stat unix.Stat_t
	rig.Check(d.t, unix.Fstat(int(root.Fd()), &stat))
	backing, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/loop/backing_file", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	image, imageErr := filepath.EvalSymlinks(d.image)
	if err = errors.Join(err, imageErr); err != nil || string(backing) != image+"\n" {
		d.t.Fatalf("%s is not mounted on %s, which has %q: %v", d.image, d.dir, backing, err)
	}
	rig.Check(d.t, unix.IoctlSetPointerInt(int(root.Fd()), shutdown, noLogFlush))
}

// reboot brings the disk back after a cut.
func (d *disk) reboot() {
	d.t.Helper()
	d.unmount()
	rig.Check(d.t, d.mount())
}

func (d *disk) ballast() string { return filepath.Join(d.dir, "ballast") }

// fill takes every block that is free, as another program might.
func (d *disk) fill() {
	d.t.Helper()
	f, err := os.OpenFile(d.ballast(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	rig.Check(d.t, err)
	defer func() { _ = f.Close() }()
	// Each fsync may give back blocks that were set aside for metadata.
	for _, size := range []int{mib, 4 * kib, 4 * kib} {
		chunk := make([]byte, size)
		for err == nil {
			_, err = f.Write(chunk)
		}
		if !errors.Is(err, unix.ENOSPC) {
			d.t.Fatalf("filling the disk: %v", err)
		}
		err = f.Sync()
	}
}

// free undoes fill.
func (d *disk) free() { rig.Check(d.t, os.Remove(d.ballast())) }
