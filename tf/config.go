package tf

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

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
