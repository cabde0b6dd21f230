package shmqueue

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

var small = Config{MaxMessages: 4, MaxBytes: 4096}

func init() {
	roles["create"] = func(name string, _ []string) {
		q := must(Create(name, small))
		check(q.Send(context.Background(), stamped(1, 128)))
		ready()
		time.Sleep(time.Hour)
		check(q.Close())
	}
	roles["churn"] = func(name string, _ []string) {
		ready()
		for {
			check(must(Create(name, Config{MaxMessages: 4, MaxBytes: 1 << 18})).Close())
		}
	}
}

func mapped(name string) bool {
	maps := string(must(os.ReadFile("/proc/self/maps")))
	return strings.Contains(maps, prefix+name+"\n") || strings.Contains(maps, prefix+name+" ")
}

func TestSegmentIsPrivateAndFullyReservedWhateverTheUmask(t *testing.T) {
	for _, umask := range []int{0, 0o277} {
		old := unix.Umask(umask)
		q := newQueue(t, 4, 9<<20)
		unix.Umask(old)
		info := must(q.peer.file.stat())
		assert.EqualValues(t, 0o600, info.Mode&0o777)
		assert.GreaterOrEqual(t, info.Blocks*512, info.Size)
		assert.Greater(t, info.Size, int64(9<<20))
	}
}

func TestQueueThatExceedsSharedMemoryIsAClearErrorAtCreate(t *testing.T) {
	name := newName()
	_, err := Create(name, Config{MaxMessages: 1, MaxBytes: 1 << 50})
	assert.ErrorIs(t, err, unix.ENOSPC)
	assert.ErrorContains(t, err, "--shm-size")
	assert.NoFileExists(t, prefix+name)
}

func TestBadNamesAndLimitsAreErrors(t *testing.T) {
	for _, name := range []string{"", "a/b", "../x", "a\x00", strings.Repeat("n", 201)} {
		_, err := Create(name, small)
		assert.ErrorContains(t, err, "a name must be")
	}
	for _, c := range []Config{{}, {-1, 4096}, {1<<16 + 1, 4096}, {4, 0}, {4, 1<<63 - 1}} {
		_, err := Create(newName(), c)
		assert.ErrorContains(t, err, "it must be from")
	}
	_, err := Open(newName())
	assert.ErrorIs(t, err, fs.ErrNotExist)
}

func TestFileThatOthersCanReachIsRefused(t *testing.T) {
	q := newQueue(t, 1, 1024)
	link := newName()
	check(os.Symlink(prefix+q.name, prefix+link))
	t.Cleanup(func() { check(os.Remove(prefix + link)) })
	_, err := Open(link)
	assert.ErrorIs(t, err, unix.ELOOP)

	check(os.Chmod(prefix+q.name, 0o666))
	_, err = Open(q.name)
	assert.ErrorIs(t, err, fs.ErrPermission)
}

func TestLastCloseRemovesTheQueueAndALiveOneIsNeverClobbered(t *testing.T) {
	q := newQueue(t, 4, 4096)
	send(t, q, 1, 128)
	other := reopen(t, q)
	require.NoError(t, q.Close())
	_, err := Create(q.name, small)
	assert.ErrorIs(t, err, fs.ErrExist)
	consume(t, other, 1)
	require.NoError(t, other.Close())
	assert.NoFileExists(t, prefix+q.name)
}

func TestProducerThatOutlivesItsConsumerLearnsWhatWasLost(t *testing.T) {
	name := newName()
	consumer := spawn(t, "create", name)
	producer := must(Open(name))
	consume(t, producer, 1)
	consumer.kill(t)
	send(t, producer, 2, 128)
	send(t, producer, 3, 128)
	require.NoError(t, must(Open(name)).Close(), "only the last handle loses anything")
	require.NoError(t, producer.End())

	err := producer.Close()
	assert.ErrorIs(t, err, ErrUndelivered)
	assert.ErrorContains(t, err, "2 lost")
	assert.NoFileExists(t, prefix+name)
	assert.NoError(t, producer.Close())
}

func TestMessagesOutliveTheirQueueAndItsSuccessor(t *testing.T) {
	q := newQueue(t, 1, 4096)
	send(t, q, 1, 4096)
	receiver := reopen(t, q)
	m := hold(t, receiver, 1)
	require.NoError(t, receiver.Close())
	assert.Equal(t, 1, must(q.Stats()).Held, "a closed handle with a message is not dead")

	require.NoError(t, q.Close())
	assert.NoFileExists(t, prefix+q.name)
	successor := must(Create(q.name, small))
	requireEmpty(t, successor)
	assert.EqualValues(t, 1, must(stampOf(m)))
	require.NoError(t, m.Close())
	assert.FileExists(t, prefix+q.name)
	require.NoError(t, successor.Close())
	assert.False(t, mapped(q.name))
}

func TestForgottenQueueIsClosedByTheCollector(t *testing.T) {
	name := newName()
	must(Create(name, small))
	eventually(t, func() bool {
		runtime.GC()
		return !mapped(name)
	})
	assert.NoFileExists(t, prefix+name)
}

func TestStaleSegmentIsReclaimed(t *testing.T) {
	stale := func() string {
		name := newName()
		spawn(t, "create", name).kill(t)
		return name
	}
	again := must(Create(stale(), Config{MaxMessages: 2, MaxBytes: 1024}))
	requireEmpty(t, again)
	require.NoError(t, again.Close())

	name := stale()
	_, err := Open(name)
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NoFileExists(t, prefix+name)

	name = stale()
	newQueue(t, 1, 1024)
	assert.NoFileExists(t, prefix+name, "creating any queue sweeps")
}

func TestQueueOutlivesItsKilledCreator(t *testing.T) {
	name := newName()
	creator := spawn(t, "create", name)
	q := must(Open(name))
	creator.kill(t)
	consume(t, reopen(t, q), 1)
	require.NoError(t, q.Close())
}

func TestKillDuringCreateOrCloseLeavesTheNameUsable(t *testing.T) {
	name := newName()
	for i := range 25 {
		c := spawn(t, "churn", name)
		time.Sleep(time.Duration(i) * 100 * time.Microsecond)
		c.kill(t)
		_, err := Open(name)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	require.NoError(t, must(Create(name, small)).Close())
}

func TestRacingCreateOpenAndCloseNeverSplitAName(t *testing.T) {
	name := newName()
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			for i := range 400 {
				q, err := Open(name)
				if i%2 == 0 && errors.Is(err, fs.ErrNotExist) {
					q, err = Create(name, small)
				}
				if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) || !assert.NoError(t, err) {
					continue
				}
				runtime.Gosched()
				_, named := q.peer.file.isAtPath()
				assert.True(t, named, "an open queue lost its name")
				assert.NoError(t, q.Close())
			}
		})
	}
	all.Wait()
	assert.NoFileExists(t, prefix+name)
}
