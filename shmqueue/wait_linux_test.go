package shmqueue

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func init() {
	roles["send two"] = func(name string, _ []string) {
		q := must(Open(name))
		ready()
		for id := range uint64(2) {
			check(q.Send(context.Background(), stamped(id, 128)))
		}
	}
	roles["forget"] = func(name string, _ []string) {
		q := must(Open(name))
		ready()
		for {
			must(q.Receive(context.Background()))
		}
	}
}

func TestCancellingWakesSleepersAndLosesNothing(t *testing.T) {
	empty, full := newQueue(t, 1, 1024), newQueue(t, 1, 1024)
	send(t, full, 1, 128)
	ctx, cancel := context.WithCancel(t.Context())
	receiving, sending := receiveBlocked(ctx, t, empty), sendBlocked(ctx, t, full, 2, 128)
	bystander := receiveBlocked(patient(t), t, reopen(t, empty))
	cancel()
	assert.ErrorIs(t, <-receiving, context.Canceled)
	assert.ErrorIs(t, <-sending, context.Canceled)
	assert.ErrorIs(t, receiveError(ctx, full), context.Canceled, "even with a message waiting")
	send(t, empty, 1, 128)
	require.NoError(t, <-bystander)
	consume(t, full, 1)
	requireEmpty(t, full)
}

func TestDeadlinesThatRaceWithTrafficLoseNothing(t *testing.T) {
	const count = 1500
	q := newQueue(t, 1, 1024)
	insist := func(call func(context.Context) error) {
		for wait := time.Microsecond; ; wait *= 2 {
			err := call(within(t, wait))
			if err == nil || !assert.ErrorIs(t, err, context.DeadlineExceeded) || !assert.Less(t, wait, 30*time.Second) {
				return
			}
		}
	}
	var sender sync.WaitGroup
	sender.Go(func() {
		for id := range uint64(count) {
			insist(func(ctx context.Context) error { return q.Send(ctx, stamped(id, 128)) })
		}
	})
	for id := range uint64(count) {
		insist(func(ctx context.Context) error {
			m, err := q.Receive(ctx)
			if err == nil {
				assert.Equal(t, id, must(stampOf(m)))
				err = m.Close()
			}
			return err
		})
	}
	sender.Wait()
	eventually(t, func() bool { return must(q.Stats()).Held == 0 })
}

func TestCloseWakesSleepers(t *testing.T) {
	empty, full := newQueue(t, 1, 1024), newQueue(t, 1, 1024)
	send(t, full, 1, 128)
	receiving, sending := receiveBlocked(context.Background(), t, empty), sendBlocked(context.Background(), t, full, 2, 128)
	require.NoError(t, empty.Close())
	require.ErrorIs(t, full.Close(), ErrUndelivered)
	assert.ErrorIs(t, <-receiving, tensor.ErrClosed)
	assert.ErrorIs(t, <-sending, tensor.ErrClosed)
	assert.ErrorIs(t, full.Send(t.Context(), stamped(1, 128)), tensor.ErrClosed)
	assert.ErrorIs(t, full.End(), tensor.ErrClosed)
	eventually(t, func() bool { return !mapped(empty.name) && !mapped(full.name) })
}

func TestWaitingGoroutinesTakeNoThreads(t *testing.T) {
	const waiters = 1000
	empty, full, ctx := newQueue(t, 4, 1024), newQueue(t, 1, 1024), patient(t)
	send(t, full, 0, 128)
	threads := pprof.Lookup("threadcreate")
	before := threads.Count()
	var all sync.WaitGroup
	for range waiters {
		all.Go(func() { assert.NoError(t, receiveError(ctx, empty)) })
		all.Go(func() { assert.NoError(t, full.Send(ctx, stamped(0, 128))) })
	}
	eventually(t, func() bool { return blockedSenders(full) == waiters })
	for range waiters {
		send(t, empty, 0, 128)
		consume(t, full, 0)
	}
	all.Wait()
	assert.Less(t, threads.Count()-before, 100)
}

// contextSwitches describes how often each of a process's threads has run.
func contextSwitches(c child) (counts string) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", c.Process.Pid))) {
		counts += fmt.Sprintf("%s", regexp.MustCompile(`ctxt_switches:\s*\d+`).FindAll(must(os.ReadFile(path)), -1))
	}
	return counts
}

func TestIdleProcessesNeverWakeUp(t *testing.T) {
	t.Parallel()
	receiver, sender := spawn(t, "drain", newQueue(t, 1, 1024).name), spawn(t, "send two", newQueue(t, 1, 1024).name)
	eventually(t, func() bool { // once they have settled
		before := contextSwitches(receiver) + contextSwitches(sender)
		time.Sleep(3 * reapInterval)
		return before != "" && before == contextSwitches(receiver)+contextSwitches(sender)
	})
}

func TestConsumerThatForgetsCloseDoesNotJamTheQueue(t *testing.T) {
	q := newQueue(t, 4, 4096)
	spawn(t, "forget", q.name)
	for id := range uint64(200) {
		send(t, q, id, 128)
	}
}

func TestForgettingCloseDoesNotJamASenderInTheSameProcess(t *testing.T) {
	q := newQueue(t, 4, 4096)
	for id := range uint64(40) {
		send(t, q, id, 128)
		must(q.Receive(t.Context()))
	}
}
