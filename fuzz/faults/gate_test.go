//go:build system

package faults

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

var errNoGate = errors.New("intercepting system calls needs seccomp notifications, from Linux 5.19")

// gate stands between a process and the system calls that make its files
// durable, or rename, shorten or remove them. The process is the ordinary
// binary. Unlike strace, a gate counts the calls of all threads together.
type gate struct {
	rule atomic.Pointer[rule]
	// skipsFsyncs has every fsync that the rule lets pass succeed without being done.
	skipsFsyncs bool
}

// rule decides on each call, one at a time.
type rule func(call) verdict

type verdict int

const (
	pass  verdict = iota
	fail          // with EIO
	hold          // until the process is killed
	feign         // success
)

// call is a system call that waits at the gate.
type call struct {
	// synced is the file or directory of an fsync, and "" for any other call.
	synced string
}

var (
	segmentPath = regexp.MustCompile(`/log/\d{20}$`)
	logPath     = regexp.MustCompile(`/log(/[^/]+)?$`)
)

func (c call) isFsync() bool  { return c.synced != "" }
func (c call) isCommit() bool { return segmentPath.MatchString(c.synced) }

// isCleanup is true of what a running broker does to side, index and checkpoint
// files, and of its removing a segment.
func (c call) isCleanup() bool { return !logPath.MatchString(c.synced) }

func anyCall(call) bool { return true }

// set replaces the rule. With nil, all calls pass.
func (g *gate) set(r rule) { g.rule.Store(&r) }

// at gives a verdict on the nth call from now that matches, lets all others
// pass, and returns a function that reports whether that call has come.
func (g *gate) at(n int, matches func(call) bool, v verdict) (reached func() bool) {
	var seen atomic.Int64
	g.set(func(c call) verdict {
		if matches(c) && seen.Add(1) == int64(n) {
			return v
		}
		return pass
	})
	return func() bool { return seen.Load() >= int64(n) }
}

var gatedCalls = []uint32{
	unix.SYS_FSYNC, unix.SYS_FDATASYNC,
	unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_UNLINKAT, unix.SYS_TRUNCATE, unix.SYS_FTRUNCATE,
}

// install puts the calling thread behind the gate for good, with the processes that it starts.
func (g *gate) install() error {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // loads the call's number
	for i, number := range gatedCalls {
		filter = append(filter, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: number, Jt: uint8(len(gatedCalls) - i)})
	}
	filter = append(filter,
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("%w: %w", errNoGate, err)
	}
	// Without WAIT_KILLABLE_RECV, a signal of Go's scheduler would make a call come twice.
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
		uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})))
	if errno != 0 {
		return fmt.Errorf("%w: %w", errNoGate, errno)
	}
	go g.keep(listener)
	return nil
}

// notification and response are the structures of seccomp_unotify(2).
type notification struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// keep answers calls until nobody is behind the gate. A caller that was
// interrupted or killed meanwhile makes an ioctl fail, and wants no answer.
func (g *gate) keep(listener uintptr) {
	defer func() { _ = unix.Close(int(listener)) }()
	for {
		polled := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(polled, -1); err == nil && polled[0].Revents&unix.POLLHUP != 0 {
			return
		} else if polled[0].Revents&unix.POLLIN == 0 {
			continue
		}
		var n notification
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno != 0 {
			continue
		}
		if r := g.answer(n); r != nil {
			for errno := unix.EINTR; errno == unix.EINTR; {
				_, _, errno = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(r)))
			}
		}
	}
}

// answer returns nil for a call that is held.
func (g *gate) answer(n notification) *response {
	var c call
	if n.number == unix.SYS_FSYNC || n.number == unix.SYS_FDATASYNC {
		var err error
		if c.synced, err = os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.thread, n.args[0])); err != nil {
			return &response{id: n.id, errno: -int32(unix.EBADF)}
		}
	}
	v := pass
	if r := g.rule.Load(); r != nil && *r != nil {
		v = (*r)(c)
	}
	switch {
	case v == hold:
		return nil
	case v == fail:
		return &response{id: n.id, errno: -int32(unix.EIO)}
	case v == feign || g.skipsFsyncs && c.isFsync():
		return &response{id: n.id}
	}
	return &response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
}
