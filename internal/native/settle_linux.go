package native

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/lists"
)

// settlePatience bounds the wait for a thread that is busy with another model's files.
const settlePatience = 5 * time.Second

// poolThreads holds the ids of the threads that started with a session, and so of all pools.
var poolThreads sync.Map

func threadIDs() []string {
	tasks, _ := os.ReadDir("/proc/self/task")
	return lists.Map(tasks, os.DirEntry.Name)
}

// notingThreads calls create, and remembers the threads that it starts.
func notingThreads(create func() error) error {
	before := threadIDs()
	err := create()
	for _, id := range threadIDs() {
		if !slices.Contains(before, id) {
			poolThreads.Store(id, nil)
		}
	}
	return err
}

// awaitPoolThreads returns when no thread can still be in a queue of a session
// whose runs have all ended.
//
// A thread that starts an enqueue or a dequeue goes on using the queue for a few
// instructions, even if another thread has finished the op, and the run, meanwhile.
// The pools are shared, so deleting the session does not join it. But it is past
// those instructions once it sleeps, or has had some more time on a core.
func awaitPoolThreads() {
	runtime.LockOSThread() // this thread may have started with a session too
	defer runtime.UnlockOSThread()
	self, deadline := strconv.Itoa(syscall.Gettid()), time.Now().Add(settlePatience)
	for range 2 { // one may have been asleep on the queue's lock, which another held
		for id := range poolThreads.Range {
			if id != self {
				awaitThread(id.(string), deadline)
			}
		}
	}
}

func awaitThread(id string, deadline time.Time) {
	firstField := func(file string) string {
		text, _ := os.ReadFile("/proc/self/task/" + id + "/" + file) // empty if the thread has ended
		field, _, _ := strings.Cut(string(text), " ")
		return strings.TrimSpace(field)
	}
	const enough = int64(200 * time.Microsecond)
	for began := int64(-1); time.Now().Before(deadline); time.Sleep(50 * time.Microsecond) {
		stat, err := os.ReadFile("/proc/self/task/" + id + "/stat")
		if err != nil { // it has ended
			poolThreads.Delete(id)
			return
		}
		name, state, _ := strings.Cut(string(stat), ") ")
		if awake := strings.HasPrefix(state, "R") || strings.HasPrefix(state, "D"); !awake && !sleepsMidOp(name, firstField) {
			return
		}
		ran, err := strconv.ParseInt(firstField("schedstat"), 10, 64)
		switch {
		case err != nil: // this kernel does not say
			time.Sleep(20 * time.Millisecond)
			return
		case began < 0:
			began = ran
		case ran-began > enough:
			return
		}
	}
}

// sleepsMidOp reports whether a pool's thread sleeps on something other than its
// next task, as it does in a signal handler. Older libraries do not name their threads.
func sleepsMidOp(name string, firstField func(string) string) bool {
	if !strings.Contains(name, "(tf_Compute") {
		return false
	}
	call := firstField("syscall")
	return call != "" && call != fmt.Sprint(syscall.SYS_FUTEX)
}
