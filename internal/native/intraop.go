package native

import (
	"cmp"
	"fmt"
	"os"
	"runtime/metrics"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// intraOpPool records the size of TensorFlow's process-wide intra-op pool.
var intraOpPool struct {
	sync.Mutex
	threads int32 // 0 until the pool exists
	others  bool  // another binding made it, so its real size is unknown
}

// withIntraOpPool calls create, which makes a local session or context, with
// the serialized config. The first one fixes the pool's size, and the GPU options.
func withIntraOpPool(c *tfpb.ConfigProto, create func(config []byte) error) error {
	intraOpPool.Lock()
	defer intraOpPool.Unlock()
	asked := max(c.IntraOpParallelismThreads, 0)
	size := cmp.Or(intraOpPool.threads, asked, max(threadsFromEnv("TF_NUM_INTRAOP_THREADS"), 0), int32(Cores()))
	if library, _ := cbridge.Load(); library.Shared && intraOpPool.threads == 0 { // our callers have loaded it
		made, err := makeIntraOpPool(size)
		if err != nil {
			return err
		}
		intraOpPool.threads, intraOpPool.others = size, !made
	}
	switch {
	case asked != 0 && intraOpPool.others:
		return fmt.Errorf("too late to ask for %d intra-op threads: other code in this process has started TensorFlow's one pool; "+
			"load this model first, or set TF_NUM_INTRAOP_THREADS", asked)
	case asked != 0 && asked != size:
		return fmt.Errorf("too late to ask for %d intra-op threads: TensorFlow made its one pool, of %d, "+
			"for the first model or session in this process; pass the option there", asked, size)
	}
	c.IntraOpParallelismThreads = size
	if err := followFirstGPUOptionsLocked(c); err != nil {
		return err
	}
	c.PluggableDeviceOptions = cmp.Or(c.PluggableDeviceOptions, c.GpuOptions) // a plugin's GPUs go by these
	config, err := proto.Marshal(c)
	if err != nil {
		return err
	}
	if err := create(config); err != nil {
		return err
	}
	intraOpPool.threads = size
	if firstGPUConfig == nil && mayUseGPUs(c) {
		firstGPUConfig = proto.CloneOf(c)
	}
	return nil
}

// makeIntraOpPool starts an empty session, and reports whether that made the
// pool. The C API cannot tell, but Linux shows the new threads.
func makeIntraOpPool(size int32) (made bool, err error) {
	config, err := proto.Marshal(&tfpb.ConfigProto{
		DeviceCount:               map[string]int32{"GPU": 0},
		IntraOpParallelismThreads: size,
		SessionInterOpThreadPool:  []*tfpb.ThreadPoolOption{{NumThreads: 1}},
	})
	if err != nil {
		return false, err
	}
	graph := cbridge.NewGraph()
	defer graph.Delete()
	before, known := Threads()
	session, err := cbridge.NewSession(graph, "", config)
	if err != nil {
		return false, err
	}
	defer session.Delete()
	after, _ := Threads()
	return !known || after-before > int(size), nil
}

// Threads counts the process's threads that are not Go's.
func Threads() (n int, known bool) {
	all, err := os.ReadDir("/proc/self/task")
	ofGo := []metrics.Sample{{Name: "/sched/threads/total:threads"}}
	metrics.Read(ofGo)
	return len(all) - int(ofGo[0].Value.Uint64()), err == nil
}
