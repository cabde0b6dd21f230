package shmqueue

import (
	"math"
	"runtime"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Without FUTEX_PRIVATE_FLAG, a futex is shared by all who map its page.
const (
	futexOpWait = 0
	futexOpWake = 1
)

// futexWait sleeps if word holds value. It may return early for no reason.
func futexWait(word *atomic.Uint32, value uint32, timeout time.Duration) (timedOut bool) {
	// A goroutine in a system call keeps its processor for up to 10 ms, and with
	// it any goroutine that it has just woken. Let those run first.
	runtime.Gosched()
	var limit *unix.Timespec
	if timeout != forever {
		limit = new(unix.NsecToTimespec(int64(timeout)))
	}
	_, _, errno := unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexOpWait, uintptr(value), uintptr(unsafe.Pointer(limit)), 0, 0)
	return errno == unix.ETIMEDOUT
}

// futexWake wakes everybody who sleeps on word. It never blocks.
func futexWake(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexOpWake, math.MaxInt32)
}
