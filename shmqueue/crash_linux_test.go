package shmqueue

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

var kills = flag.Int("kills", 100, "how many processes TestRandomKills kills")

// account is what happened to one producer's messages. It lies in a mapped
// file, so it is exact however suddenly its writers die.
type account struct {
	acknowledged atomic.Uint32
	deliveries   [1<<16 - 1]atomic.Uint32
}

func mapLedger(path string) []account {
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	memory := must(unix.Mmap(int(file.Fd()), 0, int(must(file.Stat()).Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	check(file.Close())
	return unsafe.Slice((*account)(unsafe.Pointer(&memory[0])), len(memory)/int(unsafe.Sizeof(account{})))
}

// record receives a message, checks it, and enters it in the ledger.
func record(q *Queue, ledger []account, next map[uint64]uint64) *tensormap.Map {
	m := must(q.Receive(context.Background()))
	id := must(stampOf(m))
	if id < next[id>>32] {
		panic(fmt.Sprintf("message %#x is out of order", id))
	}
	next[id>>32] = id + 1
	ledger[id>>32].deliveries[uint32(id)].Add(1)
	return m
}

func init() {
	roles["produce"] = func(name string, args []string) {
		q, number := must(Open(name)), must(strconv.Atoi(args[1]))
		own := &mapLedger(args[0])[number]
		ready()
		for i := range len(own.deliveries) {
			check(q.Send(context.Background(), stamped(uint64(number)<<32|uint64(i), 72+8*rand.IntN(1<<rand.IntN(10)))))
			own.acknowledged.Add(1)
		}
		time.Sleep(time.Hour)
	}
	roles["consume"] = func(name string, args []string) {
		q, ledger, next := must(Open(name)), mapLedger(args[0]), map[uint64]uint64{}
		ready()
		var held [2]*tensormap.Map
		for {
			i := rand.IntN(len(held))
			check(held[i].Close())
			held[i] = record(q, ledger, next)
		}
	}
	roles["hold"] = func(name string, _ []string) {
		m := must(must(Open(name)).Receive(context.Background()))
		ready()
		time.Sleep(time.Hour)
		check(m.Close())
	}
	roles["write"] = func(name string, _ []string) {
		check(must(Open(name)).Build(context.Background(), oneField, func([]*tensor.Tensor) error {
			ready()
			time.Sleep(time.Hour)
			return nil
		}))
	}
	roles["lock"] = func(name string, _ []string) {
		inspect(must(Open(name)), func(*peer) bool {
			ready()
			time.Sleep(time.Hour)
			return true
		})
	}
}

func TestRandomKillsLoseOnlyWhatTheDeadHeld(t *testing.T) {
	t.Parallel()
	q := newQueue(t, 16, 1<<16)
	path := filepath.Join(t.TempDir(), "ledger")
	check(os.WriteFile(path, nil, 0o600))
	check(os.Truncate(path, int64(*kills+2)*int64(unsafe.Sizeof(account{}))))
	ledger, producers, consumers := mapLedger(path), 0, 0

	var children [4]child
	start := func(i int) {
		if i%2 == 0 {
			children[i] = spawn(t, "produce", q.name, path, strconv.Itoa(producers))
			producers++
		} else {
			children[i] = spawn(t, "consume", q.name, path)
			consumers++
		}
	}
	for i := range children {
		start(i)
	}
	for range *kills {
		i := rand.IntN(len(children))
		time.Sleep(rand.N(2 * time.Millisecond))
		children[i].kill(t)
		start(i)
		if i%2 == 0 { // Nothing is wedged if the newcomer gets through.
			eventually(t, func() bool { return ledger[producers-1].acknowledged.Load() > 0 })
		}
	}
	for _, c := range children {
		c.kill(t)
	}
	for range must(q.Stats()).Queued {
		check(record(q, ledger, map[uint64]uint64{}).Close())
	}
	requireEmpty(t, q)

	sent, lost := 0, 0
	for p := range producers {
		acknowledged := int(ledger[p].acknowledged.Load())
		sent += acknowledged
		for i := range min(acknowledged+3, len(ledger[p].deliveries)) {
			// The Send that was under way may or may not have happened.
			switch n := ledger[p].deliveries[i].Load(); {
			case n > 1, n == 1 && i > acknowledged:
				t.Fatalf("message %d of producer %d was delivered %d times; it had sent %d", i, p, n, acknowledged)
			case n == 0 && i < acknowledged:
				lost++
			}
		}
	}
	// A consumer has at most one message that it has not yet recorded.
	assert.LessOrEqual(t, lost, consumers)
	t.Logf("%d messages, %d lost with %d consumers, %d deaths inside the lock",
		sent, lost, consumers, inspect(q, func(p *peer) uint64 { return p.repairs }))
}

func TestBlockedSenderGetsADeadPeersSpaceWithinASecond(t *testing.T) {
	for _, role := range []string{"hold", "write"} {
		q := newQueue(t, 1, 1024)
		if role == "hold" {
			send(t, q, 1, 128)
		}
		victim := spawn(t, role, q.name)
		done := sendBlocked(patient(t), t, q, 2, 1024)
		victim.kill(t)
		select {
		case err := <-done:
			require.NoError(t, err)
		case <-time.After(time.Second):
			t.Fatalf("still blocked after the death of a peer that would %s", role)
		}
		consume(t, q, 2)
		requireEmpty(t, q)
	}
}

func TestSenderAsleepWithNoTimeoutStillNoticesALaterDeath(t *testing.T) {
	q := newQueue(t, 1, 1024)
	send(t, q, 1, 128)
	done := sendBlocked(patient(t), t, q, 2, 128)
	eventually(t, func() bool { return inspect(q, func(p *peer) bool { return p.dormant != 0 }) })
	spawn(t, "hold", q.name).kill(t)
	require.NoError(t, <-done)
}

func TestLockIsTakenFromADeadHolderButNotFromAStalledOne(t *testing.T) {
	q := newQueue(t, 2, 1024)
	send(t, q, 1, 128)
	send(t, q, 2, 128)
	m := hold(t, q, 1)
	holder := spawn(t, "lock", q.name)
	assert.ErrorIs(t, receiveError(brief(t), q), context.DeadlineExceeded)
	assert.ErrorIs(t, q.Send(brief(t), stamped(3, 128)), context.DeadlineExceeded)
	require.NoError(t, m.Close(), "Close must not hang")

	done := background(func() error { return receiveError(patient(t), q) })
	holder.kill(t)
	require.NoError(t, <-done)
	eventually(t, func() bool { return must(q.Stats()).Held == 0 })
	requireEmpty(t, q)
}
