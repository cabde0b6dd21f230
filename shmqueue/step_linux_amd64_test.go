// The race detector would multiply the instructions to step through.

//go:build !race

package shmqueue

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func init() {
	if os.Getenv(roleVariable) == "stepped" {
		runtime.LockOSThread() // Only the first thread is traced.
	}
	roles["stepped"] = func(name string, _ []string) {
		// A step is slow, so this is Send, Receive and Close without their encoding.
		q, ctx := must(Open(name)), context.Background()
		third, fourth := must(codec.Append(nil, stamped(3, 80))), must(codec.Append(nil, stamped(4, 136)))
		p := q.peer
		send := func(message []byte) {
			l := must(p.startMessage(ctx, len(message)))
			copy(p.bytes(l), message)
			check(p.finishMessage(ctx, l))
		}
		receive := func() lease {
			check(p.begin(ctx))
			return must(p.next(ctx))
		}
		mark := func() { check(unix.Tgkill(os.Getpid(), os.Getpid(), unix.SIGUSR1)) }
		mark()
		first := receive()
		send(third)
		p.giveBack(receive())
		p.giveBack(first)
		send(fourth)
		mark()
		check(q.Close())
	}
}

// statesAtEveryInstruction steps a child through its role, one instruction at a
// time, and returns each state of the segment that a kill could leave behind.
func statesAtEveryInstruction(t *testing.T, q *Queue) (states [][]byte) {
	runtime.LockOSThread() // ptrace obeys one thread
	defer runtime.UnlockOSThread()
	cmd := exec.Command(must(os.Executable()), q.name)
	cmd.Env = append(os.Environ(), roleVariable+"=stepped", "GODEBUG=asyncpreemptoff=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	must(cmd.StdinPipe())
	require.NoError(t, cmd.Start())
	defer child{Cmd: cmd}.kill(t)

	for markers, resume := 0, func(pid int) error { return unix.PtraceCont(pid, 0) }; ; check(resume(cmd.Process.Pid)) {
		var status unix.WaitStatus
		check(retryInterrupted(func() error {
			_, err := unix.Wait4(cmd.Process.Pid, &status, 0, nil)
			return err
		}))
		require.True(t, status.Stopped())
		if status.StopSignal() == unix.SIGUSR1 {
			if markers++; markers == 2 {
				return states
			}
			resume = unix.PtraceSingleStep
		}
		if memory := q.peer.file.memory; markers == 1 && (states == nil || !bytes.Equal(memory, states[len(states)-1])) {
			states = append(states, bytes.Clone(memory))
		}
	}
}

func TestDeathAtEveryInstructionLeavesAWholeQueue(t *testing.T) {
	t.Parallel()
	original := newQueue(t, 3, 512)
	send(t, original, 1, 128)
	send(t, original, 2, 128)
	states := statesAtEveryInstruction(t, original)
	t.Logf("%d states", len(states))

	var outcomes [][]uint64
	for _, state := range states {
		q := newQueue(t, 3, 512)
		copy(q.peer.file.memory, state) // Here the child's id is a dead peer's.
		var ids []uint64
		for range must(q.Stats()).Queued {
			m := must(q.Receive(t.Context()))
			ids = append(ids, must(stampOf(m)))
			check(m.Close())
		}
		requireEmpty(t, q)
		check(q.Close())
		outcomes = append(outcomes, ids)
	}
	assert.Equal(t, [][]uint64{{1, 2}, {2}, {2, 3}, {3}, {3, 4}}, slices.CompactFunc(outcomes, slices.Equal))
}
