package shmqueue

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func TestSegmentHasTheDocumentedLayout(t *testing.T) {
	q := newQueue(t, 3, 1000)
	// The checksum is Python's zlib.crc32 of the bytes before it.
	assert.Equal(t, "TBSHMQ\r\n\x01\x00\x00\x00\x03\x00\x00\x00\xe8\x03\x00\x00\x00\x00\x00\x00\x34\x1d\x53\x83", string(q.peer.file.memory[:labelSize]))
	assert.Len(t, q.peer.file.memory, 4096+1024)
	assert.EqualValues(t, slotsAt-controlAt, unsafe.Sizeof(control{}))
	assert.EqualValues(t, 128, controlAt+unsafe.Offsetof(control{}.lock))
	assert.EqualValues(t, 192, controlAt+unsafe.Offsetof(control{}.receivers))
	assert.EqualValues(t, 32, unsafe.Sizeof(slot{}))
}

func TestAnyDamageToTheLabelFailsOpen(t *testing.T) {
	q := newQueue(t, 4, 4096)
	for i := range labelSize {
		q.peer.file.memory[i]++
		_, err := Open(q.name)
		assert.ErrorIs(t, err, ErrDamaged, i)
		if i == len(magic) {
			assert.ErrorContains(t, err, "version 2, and this program reads version 1")
		}
		q.peer.file.memory[i]--
	}
	check(os.Truncate(prefix+q.name, 5000))
	_, err := Open(q.name)
	assert.ErrorContains(t, err, "it has 5000 bytes, not 8192")
}

func TestJunkUnderTheNameFailsOpenAndIsReplacedByCreate(t *testing.T) {
	name := newName()
	check(os.WriteFile(prefix+name, []byte("junk"), 0o600))
	_, err := Open(name)
	assert.ErrorIs(t, err, ErrDamaged)
	require.NoError(t, must(Create(name, small)).Close())
}

func TestDamagedMessageIsDroppedAndTheQueueGoesOn(t *testing.T) {
	q := newQueue(t, 4, 4096)
	send(t, q, 1, 128)
	send(t, q, 2, 128)
	q.peer.arena[0] = 9
	err := receiveError(t.Context(), q)
	assert.ErrorIs(t, err, ErrDamaged)
	assert.NotErrorIs(t, err, io.EOF)
	consume(t, q, 2)
	requireEmpty(t, q)
}

func TestDamagedTablesFailEveryPeer(t *testing.T) {
	q := newQueue(t, 1, 4096)
	send(t, q, 1, 128)
	blocked := sendBlocked(patient(t), t, reopen(t, q), 2, 128)
	q.peer.slots[0].offset = 1 << 40
	assert.ErrorIs(t, receiveError(t.Context(), q), ErrDamaged)
	assert.ErrorIs(t, <-blocked, ErrDamaged)
	assert.ErrorIs(t, q.End(), ErrDamaged)
}

func TestRandomDamageNeverCrashesOrOutlastsADeadline(t *testing.T) {
	t.Parallel()
	for seed := range uint64(400) {
		random, q := rand.New(rand.NewPCG(seed, 0)), newQueue(t, 4, 1024)
		for id := range uint64(3) {
			send(t, q, id, 192)
		}
		held := must(q.Receive(t.Context()))
		tables, _, _ := q.peer.config.offsets()
		for range 1 + random.IntN(12) {
			target := q.peer.file.memory[controlAt+64 : tables+32]
			if random.IntN(4) == 0 {
				target = q.peer.arena[:576]
			}
			word := (*uint32)(unsafe.Pointer(&target[4*random.IntN(len(target)/4)]))
			*word = []uint32{0, 1, 3, 5, 64, 1024, 1<<32 - 1, random.Uint32()}[random.IntN(8)]
		}
		expect := func(err error) {
			for _, allowed := range []error{nil, ErrDamaged, ErrEnded, io.EOF, context.DeadlineExceeded} {
				if errors.Is(err, allowed) {
					return
				}
			}
			t.Fatalf("seed %d: %v", seed, err)
		}
		for range 3 {
			expect(q.Send(within(t, 2*time.Millisecond), stamped(9, 256)))
			m, err := q.Receive(within(t, 2*time.Millisecond))
			expect(err)
			for _, value := range m.Named() {
				if value.DType() != tensor.String && value.NumElements() > 0 {
					assert.LessOrEqual(t, int(arenaOffset(t, q, value))+value.NumBytes(), len(q.peer.arena))
				}
			}
			expect(m.Close())
			expect(held.Close())
		}
		_, err := q.Stats()
		expect(err)
		discard(t, q)
	}
}
