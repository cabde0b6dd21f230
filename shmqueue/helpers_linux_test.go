package shmqueue

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

const roleVariable = "SHMQUEUE_TEST_ROLE"

// roles are what this test binary does as a child process, given a queue's name
// and other arguments.
var roles = map[string]func(name string, args []string){}

func TestMain(m *testing.M) {
	if role := os.Getenv(roleVariable); role != "" {
		go func() { // Never outlive the test.
			_, _ = io.Copy(io.Discard, os.Stdin)
			os.Exit(2)
		}()
		roles[role](os.Args[1], os.Args[2:])
		return
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// ready lets spawn return.
func ready() { fmt.Println("ready") }

type child struct {
	*exec.Cmd
	out *bufio.Reader
}

// spawn starts a role and waits until it is ready.
func spawn(t testing.TB, role, name string, args ...string) child {
	t.Helper()
	cmd := exec.Command(must(os.Executable()), append([]string{name}, args...)...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	must(cmd.StdinPipe())
	c := child{cmd, bufio.NewReader(must(cmd.StdoutPipe()))}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	line, err := c.out.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ready\n", line)
	return c
}

// kill sends SIGKILL to a child that must still be running.
func (c child) kill(t testing.TB) {
	t.Helper()
	require.NoError(t, c.Process.Kill())
	_ = c.Wait()
	require.Equal(t, syscall.SIGKILL, c.ProcessState.Sys().(syscall.WaitStatus).Signal(), "it had already failed")
}

var names atomic.Int64

func newName() string { return fmt.Sprintf("test-%d-%d", os.Getpid(), names.Add(1)) }

func newQueue(t testing.TB, messages, bytes int) *Queue {
	t.Helper()
	q, err := Create(newName(), Config{MaxMessages: messages, MaxBytes: bytes})
	require.NoError(t, err)
	t.Cleanup(func() { discard(t, q) })
	return q
}

// discard closes a queue that may still hold messages.
func discard(t testing.TB, q *Queue) {
	t.Helper()
	if err := q.Close(); !errors.Is(err, ErrUndelivered) {
		require.NoError(t, err)
	}
}

func reopen(t testing.TB, q *Queue) *Queue {
	t.Helper()
	other, err := Open(q.name)
	require.NoError(t, err)
	t.Cleanup(func() { discard(t, other) })
	return other
}

// within returns a context that ends after d.
func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// patient turns a hang into a failure.
func patient(t testing.TB) context.Context { return within(t, 60*time.Second) }

// brief is for a call that is expected to block.
func brief(t testing.TB) context.Context { return within(t, 30*time.Millisecond) }

// stamped returns a message of exactly size bytes, a multiple of 8 from 72, whose
// elements count up from id.
func stamped(id uint64, size int) *tensormap.Map {
	values := make([]uint64, (size-64)/8)
	for i := range values {
		values[i] = id + uint64(i)
	}
	m := tensormap.New()
	check(m.Set("x", tensor.Vector(values)))
	return m
}

// stampOf returns a stamped message's id, or an error if it is torn.
func stampOf(m *tensormap.Map) (id uint64, err error) {
	x, _ := m.Get("x")
	err = tensor.View(x, func(values []uint64) error {
		id = values[0]
		for i, v := range values {
			if v != id+uint64(i) {
				return fmt.Errorf("message %#x is torn at element %d", id, i)
			}
		}
		return nil
	})
	return id, err
}

func send(t testing.TB, q *Queue, id uint64, size int) {
	t.Helper()
	require.NoError(t, q.Send(patient(t), stamped(id, size)))
}

// hold receives the message with the given id, and leaves it open.
func hold(t testing.TB, q *Queue, id uint64) *tensormap.Map {
	t.Helper()
	m, err := q.Receive(patient(t))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	require.Equal(t, id, must(stampOf(m)))
	return m
}

func consume(t testing.TB, q *Queue, id uint64) {
	t.Helper()
	require.NoError(t, hold(t, q, id).Close())
}

// background runs fn, and returns where its error will arrive.
func background(fn func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- fn() }()
	return done
}

func receiveError(ctx context.Context, q *Queue) error {
	m, err := q.Receive(ctx)
	if err != nil {
		return err
	}
	return m.Close()
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, time.Millisecond)
}

// inspect evaluates fn under the queue's lock.
func inspect[T any](q *Queue, fn func(*peer) T) (value T) {
	check(q.peer.locked(context.Background(), func() error {
		value = fn(q.peer)
		return nil
	}))
	return value
}

func blockedSenders(q *Queue) int {
	q.peer.line.mu.Lock()
	defer q.peer.line.mu.Unlock()
	return q.peer.line.waiting.Len()
}

// sendBlocked starts a Send and waits until it is blocked.
func sendBlocked(ctx context.Context, t testing.TB, q *Queue, id uint64, size int) <-chan error {
	t.Helper()
	before := blockedSenders(q)
	done := background(func() error { return q.Send(ctx, stamped(id, size)) })
	eventually(t, func() bool { return blockedSenders(q) > before })
	return done
}

// receiveBlocked starts a Receive and waits until it is blocked.
func receiveBlocked(ctx context.Context, t testing.TB, q *Queue) <-chan error {
	t.Helper()
	done := background(func() error { return receiveError(ctx, q) })
	eventually(t, func() bool { return len(q.peer.receiveGate) > 0 && q.peer.receivers.armed() })
	return done
}

// requireEmpty checks that every slot and every byte has come back.
func requireEmpty(t testing.TB, q *Queue) {
	t.Helper()
	config := q.peer.config
	require.Equal(t, Stats{Config: config}, must(q.Stats()))
	send(t, q, 1, config.MaxBytes)
	consume(t, q, 1)
	count := uint64(min(config.MaxMessages, config.MaxBytes/128))
	for id := range count {
		send(t, q, id, 128)
	}
	for id := range count {
		consume(t, q, id)
	}
}
