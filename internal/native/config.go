package native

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
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// MaxThreads bounds thread and device counts. TensorFlow aborts when it cannot
// start a thread.
const MaxThreads = 1024

// Config chooses devices, threads and op libraries. The zero value takes the defaults.
type Config struct {
	Raw                            []byte // a serialized ConfigProto, which the other fields override
	IntraOpThreads, InterOpThreads int
	CPUDevices                     int
	GPUs                           []int // nil for all
	GPUMemoryFraction              float64
	PreallocateGPUMemory           bool
	SoftPlacement                  bool
	OpLibraries                    []string
}

// LoadLibraries opens TensorFlow, then libraries of custom ops.
func LoadLibraries(opLibraries ...string) error {
	if _, err := cbridge.Load(); err != nil {
		return err
	}
	for _, path := range opLibraries {
		absolute, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		if err := cbridge.LoadOps(absolute); err != nil {
			return fmt.Errorf("load op library %s: %w", path, err)
		}
	}
	return nil
}

// Load opens the libraries, and returns the ConfigProto for c, with no inter-op pools of ours.
func (c *Config) Load() (*tfpb.ConfigProto, error) {
	if err := LoadLibraries(c.OpLibraries...); err != nil {
		return nil, err
	}
	p := new(tfpb.ConfigProto)
	if err := proto.Unmarshal(c.Raw, p); err != nil {
		return nil, fmt.Errorf("WithConfig: not a serialized ConfigProto: %w", err)
	}
	if p.DeviceCount == nil {
		p.DeviceCount = map[string]int32{}
	}
	if c.CPUDevices > 0 {
		p.DeviceCount["CPU"] = int32(c.CPUDevices)
	}
	if p.AllowSoftPlacement == nil {
		p.AllowSoftPlacement = new(c.SoftPlacement)
	}
	p.GpuOptions = cmp.Or(p.GpuOptions, new(tfpb.GPUOptions))
	if c.GPUMemoryFraction > 0 {
		p.GpuOptions.PerProcessGpuMemoryFraction = c.GPUMemoryFraction
	}
	if c.GPUMemoryFraction > 0 || p.GpuOptions.AllowGrowth == nil {
		p.GpuOptions.AllowGrowth = new(!c.PreallocateGPUMemory)
	}
	if c.GPUs != nil {
		p.GpuOptions.VisibleDeviceList = strings.Join(lists.Map(c.GPUs, strconv.Itoa), ",")
		p.DeviceCount["GPU"] = int32(len(c.GPUs))
	}
	p.InterOpParallelismThreads = cmp.Or(int32(c.InterOpThreads), p.InterOpParallelismThreads, threadsFromEnv("TF_NUM_INTEROP_THREADS"))
	p.IntraOpParallelismThreads = cmp.Or(int32(c.IntraOpThreads), p.IntraOpParallelismThreads)
	return p, nil
}

// threadsFromEnv reads one of TensorFlow's own settings, which our explicit
// defaults would otherwise hide.
func threadsFromEnv(name string) int32 {
	n, _ := strconv.ParseInt(os.Getenv(name), 10, 32) // 0 if unset
	return int32(min(n, MaxThreads))
}

// Cores returns how many cores the process may use.
func Cores() int { return runtime.GOMAXPROCS(0) }

// SharedPool names an inter-op pool that all sessions which ask for this size share.
func SharedPool(threads int) *tfpb.ThreadPoolOption {
	return &tfpb.ThreadPoolOption{NumThreads: int32(threads), GlobalName: fmt.Sprint("tensorbridge", threads)}
}

// Inline is the RunOptions for a run on the caller's thread.
var Inline = RunOptions(&tfpb.RunOptions{InterOpThreadPool: -1})

// RunOptions serializes options.
func RunOptions(options *tfpb.RunOptions) []byte {
	serialized, _ := proto.Marshal(options) // numbers always marshal
	return serialized
}
