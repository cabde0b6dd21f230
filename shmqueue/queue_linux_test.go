package shmqueue

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// arenaOffset returns where in q's memory a tensor lies, and checks its alignment.
func arenaOffset(t *testing.T, q *Queue, value *tensor.Tensor) uintptr {
	t.Helper()
	address := uintptr((*storage.Array)(value).Layout().Data)
	offset := address - uintptr(unsafe.Pointer(&q.peer.arena[0]))
	require.Less(t, offset, uintptr(len(q.peer.arena)))
	require.Zero(t, address%64)
	return offset
}

func TestEveryDTypeArrivesInOrderAlignedAndInSharedMemory(t *testing.T) {
	q := newQueue(t, 2, 1<<16)
	sent := tensormap.New()
	for dt := range tensor.DType(64) {
		if dt.Size() > 0 {
			data := make([]byte, 6*dt.Size())
			data[0], data[len(data)-1] = 1, 1
			check(sent.Set(dt.String(), must(tensor.FromBuffer(dt, tensor.Shape{2, 3}, data, nil))))
		}
	}
	check(sent.Set("", tensor.Scalar(int64(7))))
	check(sent.Set("none", must(tensor.Zeros(tensor.Float32, tensor.Shape{0, 2}))))
	check(sent.Set("no texts", tensor.Vector([]string{})))
	check(sent.Set("文本", must(tensor.FromSlice([]string{"", "a\x00\xff", "用户", "z"}, tensor.Shape{2, 2}))))
	require.NoError(t, q.Send(t.Context(), sent))

	receiver := reopen(t, q)
	got := must(receiver.Receive(t.Context()))
	var sentKeys, gotKeys []string
	for key := range sent.Named() {
		sentKeys = append(sentKeys, key)
	}
	for key, value := range got.Named() {
		gotKeys = append(gotKeys, key)
		want, _ := sent.Get(key)
		assert.True(t, tensor.Equal(want, value), key)
		if value.DType() != tensor.String && value.NumElements() > 0 {
			arenaOffset(t, receiver, value)
		}
	}
	assert.Equal(t, sentKeys, gotKeys)

	value, _ := got.Get("文本")
	texts := must(tensor.Values[string](value))
	require.NoError(t, got.Close())
	requireEmpty(t, q)
	assert.Equal(t, []string{"", "a\x00\xff", "用户", "z"}, texts, "after the memory was reused")
}

func TestEmptyMessageHoldsItsSlotUntilClosed(t *testing.T) {
	q := newQueue(t, 1, 128)
	require.NoError(t, q.Send(t.Context(), tensormap.New()))
	m := must(q.Receive(t.Context()))
	assert.Zero(t, m.Len())
	assert.Equal(t, Stats{Config: Config{1, 128}, Held: 1, UsedBytes: 64}, must(q.Stats()))
	require.NoError(t, m.Close())
	requireEmpty(t, q)
}

func TestUnsendableMapsAreRefusedAndTheQueueGoesOn(t *testing.T) {
	q := newQueue(t, 4, 1000)
	assert.Equal(t, 1008, must(MessageSize(stamped(0, 1008))))
	err := q.Send(t.Context(), stamped(0, 1008))
	assert.ErrorIs(t, err, ErrTooLarge)
	assert.ErrorContains(t, err, "1008 bytes, and MaxBytes is 1000")

	numbered, variant, closed := tensormap.New(), tensormap.New(), tensormap.New()
	check(numbered.Insert(tensor.Scalar(int32(1)), tensor.Scalar(true)))
	check(variant.Set("v", tensor.Scalar(tensor.VariantData{})))
	check(closed.Close())
	assert.ErrorContains(t, q.Send(t.Context(), numbered), "not a scalar string")
	assert.ErrorContains(t, q.Send(t.Context(), variant), `key "v"`)
	assert.ErrorIs(t, q.Send(t.Context(), closed), tensor.ErrClosed)
	assert.ErrorContains(t, q.Send(t.Context(), nil), "nil map")
	requireEmpty(t, q)
}

func TestNilAndZeroQueuesFailWithoutPanic(t *testing.T) {
	for _, q := range []*Queue{nil, {}} {
		assert.Error(t, q.Send(t.Context(), tensormap.New()))
		assert.Error(t, receiveError(t.Context(), q))
		assert.Error(t, q.End())
		assert.NoError(t, q.Close())
	}
}

func TestEitherLimitBlocksSendersUntilAMessageIsClosed(t *testing.T) {
	for _, q := range []*Queue{newQueue(t, 2, 1<<16), newQueue(t, 100, 2048)} {
		send(t, q, 1, 1024)
		send(t, q, 2, 1024)
		assert.ErrorIs(t, q.Send(brief(t), stamped(0, 128)), context.DeadlineExceeded)
		first := hold(t, q, 1)
		done := sendBlocked(patient(t), t, q, 3, 1024)
		require.NoError(t, first.Close())
		require.NoError(t, <-done)
		consume(t, q, 2)
		consume(t, q, 3)
		requireEmpty(t, q)
	}
}

func TestSpaceComesBackInAnyOrderAndNeverOverlaps(t *testing.T) {
	const size = 1 << 15
	q, random := newQueue(t, 32, size), rand.New(rand.NewPCG(1, 2))
	held := map[uint64]*tensormap.Map{}
	var ids []uint64
	closeOne := func() {
		i := random.IntN(len(ids))
		require.Equal(t, ids[i], must(stampOf(held[ids[i]])))
		require.NoError(t, held[ids[i]].Close())
		ids = append(ids[:i], ids[i+1:]...)
	}
	for id := range uint64(3000) {
		bytes := 72 + 8*random.IntN(1<<random.IntN(12))
		for inspect(q, func(p *peer) bool { return !p.hasSpareSlot() || p.firstFit(uint64(bytes)) < 0 }) {
			closeOne()
		}
		send(t, q, id<<20, bytes)
		held[id<<20], ids = must(q.Receive(t.Context())), append(ids, id<<20)
	}
	for len(ids) > 0 {
		closeOne()
	}
	requireEmpty(t, q)
}

func TestHeldMessageBlocksOnlyWhatCannotFitBesideIt(t *testing.T) {
	q := newQueue(t, 4, 4096)
	send(t, q, 0, 1024)
	held := hold(t, q, 0)
	large := sendBlocked(patient(t), t, q, 1000, 4096)
	small := background(func() (err error) {
		for id := range uint64(200) {
			err = errors.Join(err, q.Send(patient(t), stamped(id, 2048)))
		}
		return err
	})
	for id := range uint64(200) {
		consume(t, q, id)
	}
	require.NoError(t, <-small)
	require.NoError(t, held.Close())
	require.NoError(t, <-large)
	consume(t, q, 1000)
}

func TestSmallMessagesDoNotStarveALargeOne(t *testing.T) {
	q := newQueue(t, 8, 4096)
	for range 8 {
		send(t, q, 0, 512)
	}
	ctx, stop := context.WithCancel(patient(t))
	flooder, patientSender := reopen(t, q), reopen(t, q)
	flood := background(func() (err error) {
		for err == nil {
			err = flooder.Send(ctx, stamped(0, 512))
		}
		return err
	})
	large := sendBlocked(ctx, t, patientSender, 1, 4096)
	for received := 0; ; received++ {
		require.Less(t, received, 1000)
		// Let the flood refill the queue whenever it may.
		eventually(t, func() bool { return blockedSenders(flooder) > 0 && must(q.Stats()).Queued > 0 })
		m := must(q.Receive(ctx))
		id := must(stampOf(m))
		require.NoError(t, m.Close())
		if id == 1 {
			break
		}
	}
	require.NoError(t, <-large)
	stop()
	assert.ErrorIs(t, <-flood, context.Canceled)
}

func TestManySendersAndReceiversGetEachMessageOnceAndInOrder(t *testing.T) {
	const senders, receivers, each = 8, 6, 1000
	q := newQueue(t, 8, 8192)
	handles, ctx := []*Queue{q, reopen(t, q), reopen(t, q)}, patient(t)
	var (
		sending, receiving sync.WaitGroup
		seen               [senders][each]int // A repeat would also be a data race.
	)
	for s := range senders {
		sending.Go(func() {
			for i := range each {
				assert.NoError(t, handles[s%3].Send(ctx, stamped(uint64(s*each+i), 72+8*rand.IntN(400))))
			}
		})
	}
	for r := range receivers {
		receiving.Go(func() {
			var next [senders]uint64
			for {
				m, err := handles[r%3].Receive(ctx)
				if err != nil {
					assert.Equal(t, io.EOF, err)
					return
				}
				id := must(stampOf(m))
				assert.GreaterOrEqual(t, id, next[id/each])
				next[id/each] = id + 1
				seen[id/each][id%each]++
				assert.NoError(t, m.Close())
			}
		})
	}
	sending.Wait()
	require.NoError(t, q.End())
	receiving.Wait()
	for s := range senders {
		for i := range each {
			require.Equal(t, 1, seen[s][i])
		}
	}
}

func TestEndDrainsThenGivesEOFAndRefusesSenders(t *testing.T) {
	q := newQueue(t, 1, 1024)
	send(t, q, 1, 128)
	blocked := sendBlocked(patient(t), t, reopen(t, q), 2, 128)
	require.NoError(t, q.End())
	require.NoError(t, q.End())
	assert.ErrorIs(t, <-blocked, ErrEnded)
	consume(t, q, 1)
	assert.ErrorIs(t, q.Send(t.Context(), stamped(3, 128)), ErrEnded)
	assert.Equal(t, io.EOF, receiveError(t.Context(), reopen(t, q)))

	idle := newQueue(t, 1, 1024)
	waiting := receiveBlocked(patient(t), t, reopen(t, idle))
	require.NoError(t, idle.End())
	assert.Equal(t, io.EOF, <-waiting)
}

func TestSharedTensorKeepsTheMessageAfterItsMapIsClosed(t *testing.T) {
	q := newQueue(t, 1, 1024)
	send(t, q, 5, 72)
	m := hold(t, q, 5)
	lent, _ := m.Get("x")
	shared := must(lent.Share())
	require.NoError(t, m.Close())
	_, err := tensor.Values[uint64](lent)
	assert.ErrorIs(t, err, tensor.ErrClosed)
	assert.Equal(t, 1, must(q.Stats()).Held)
	assert.Equal(t, []uint64{5}, must(tensor.Values[uint64](shared)))
	require.NoError(t, shared.Close())
	requireEmpty(t, q)
}
