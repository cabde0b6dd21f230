package tf

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// loadLibraries opens TensorFlow and the op libraries that the options name.
func (o *options) loadLibraries() error {
	if _, err := cbridge.Load(); err != nil {
		return err
	}
	for _, path := range o.opLibraries {
		absolute, err := filepath.Abs(path)
		if err == nil {
			err = fromStatus(cbridge.LoadOps(absolute))
		}
		if err != nil {
			return fmt.Errorf("load op library %s: %w", path, err)
		}
	}
	return nil
}

// config returns the ConfigProto for the options: the raw one, under the typed
// options, over our defaults. Its inter-op pools are left to the engine.
func (o *options) config() (*tfpb.ConfigProto, error) {
	c := new(tfpb.ConfigProto)
	if err := proto.Unmarshal(o.rawConfig, c); err != nil {
		return nil, fmt.Errorf("WithConfig: not a serialized ConfigProto: %w", err)
	}
	if c.DeviceCount == nil {
		c.DeviceCount = map[string]int32{}
	}
	if o.cpuDevices > 0 {
		c.DeviceCount["CPU"] = int32(o.cpuDevices)
	}
	if c.AllowSoftPlacement == nil {
		c.AllowSoftPlacement = &o.softPlacement
	}
	c.GpuOptions = cmp.Or(c.GpuOptions, new(tfpb.GPUOptions))
	if o.gpuMemoryFraction > 0 {
		c.GpuOptions.PerProcessGpuMemoryFraction = o.gpuMemoryFraction
	}
	if o.gpuMemoryFraction > 0 || c.GpuOptions.AllowGrowth == nil {
		c.GpuOptions.AllowGrowth = new(!o.preallocateGPUMemory)
	}
	if o.hasVisibleGPUs {
		ids := make([]string, len(o.visibleGPUs))
		for i, id := range o.visibleGPUs {
			ids[i] = strconv.Itoa(id)
		}
		c.GpuOptions.VisibleDeviceList = strings.Join(ids, ",")
		c.DeviceCount["GPU"] = int32(len(ids))
	}
	c.InterOpParallelismThreads = cmp.Or(int32(o.interOpThreads), c.InterOpParallelismThreads, threadsFromEnv("TF_NUM_INTEROP_THREADS"))
	c.IntraOpParallelismThreads = cmp.Or(int32(o.intraOpThreads), c.IntraOpParallelismThreads)
	return c, nil
}

// threadsFromEnv reads one of TensorFlow's own settings, which our explicit
// defaults would otherwise hide.
func threadsFromEnv(name string) int32 {
	n, _ := strconv.ParseInt(os.Getenv(name), 10, 32) // 0 if unset
	return int32(min(n, maxCount))
}

func cores() int { return runtime.GOMAXPROCS(0) }

// intraOpPool records the size of TensorFlow's process-wide intra-op pool.
var intraOpPool struct {
	sync.Mutex
	threads int32 // 0 until the pool exists
}

// withIntraOpPool calls create, which makes a local session or context, with
// the serialized config. The first one fixes the pool's size.
func withIntraOpPool(c *tfpb.ConfigProto, create func(config []byte) error) error {
	intraOpPool.Lock()
	defer intraOpPool.Unlock()
	if intraOpPool.threads == 0 {
		intraOpPool.threads = othersIntraOpThreads()
	}
	asked, existing := max(c.IntraOpParallelismThreads, 0), intraOpPool.threads
	if asked != 0 && existing != 0 && asked != existing {
		return fmt.Errorf("too late to ask for %d intra-op threads: TensorFlow made its one pool, of %d, "+
			"for the first model or session in this process; pass the option there", asked, existing)
	}
	c.IntraOpParallelismThreads = cmp.Or(existing, asked, max(threadsFromEnv("TF_NUM_INTRAOP_THREADS"), 0), int32(cores()))
	config, err := proto.Marshal(c)
	if err != nil {
		return err
	}
	if err := create(config); err != nil {
		return fromStatus(err)
	}
	intraOpPool.threads = c.IntraOpParallelismThreads
	return nil
}

// othersIntraOpThreads returns the size of a pool that another binding in this
// process has made, or 0. The C API cannot tell, but Linux shows the threads' names.
func othersIntraOpThreads() (n int32) {
	if library, err := cbridge.Load(); err != nil || !library.Shared {
		return 0
	}
	files, _ := filepath.Glob("/proc/self/task/*/comm") // only a bad pattern fails
	for _, file := range files {
		if name, err := os.ReadFile(file); err == nil && strings.HasPrefix(string(name), "tf_numa_") {
			n++
		}
	}
	return n
}
