package native

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// TensorFlow numbers the GPUs and makes their allocators once, for the first session
// or context that may use them. It ignores the memory options of later ones.

// firstGPUConfig is that first one's config, or nil. intraOpPool's mutex guards it.
var firstGPUConfig *tfpb.ConfigProto

func mayUseGPUs(c *tfpb.ConfigProto) bool {
	count, limited := c.DeviceCount["GPU"]
	return !limited || count > 0
}

// followFirstGPUOptionsLocked gives c the options that are in force, or fails if it asks for others.
func followFirstGPUOptionsLocked(c *tfpb.ConfigProto) error {
	if firstGPUConfig == nil || !mayUseGPUs(c) {
		return nil
	}
	first := firstGPUConfig.GetGpuOptions()
	conflict := conflictOf(c.GetGpuOptions(), first)
	if conflict == nil {
		c.GpuOptions = proto.CloneOf(first)
		return nil
	}
	if found, err := findsGPU(firstGPUConfig); !found {
		return err
	}
	return fmt.Errorf("too late to %w: TensorFlow set up its GPUs for the first model or session in this process; pass the option there", conflict)
}

func conflictOf(asked, first *tfpb.GPUOptions) error {
	// Fewer GPUs will do, if they keep their numbers.
	numbered := strings.Split(first.GetVisibleDeviceList(), ",")
	for i, id := range strings.FieldsFunc(asked.GetVisibleDeviceList(), func(r rune) bool { return r == ',' }) {
		if numbered[0] == "" && id != fmt.Sprint(i) || numbered[0] != "" && slices.Index(numbered, id) != i {
			return fmt.Errorf("choose GPUs %s", asked.GetVisibleDeviceList())
		}
	}
	if memory := withoutDevices(asked); !proto.Equal(memory, withoutDevices(nil)) && !proto.Equal(memory, withoutDevices(first)) {
		return errors.New("change how GPU memory is taken")
	}
	return nil
}

// withoutDevices returns the other options, or our defaults for nil.
func withoutDevices(options *tfpb.GPUOptions) *tfpb.GPUOptions {
	if options == nil {
		return &tfpb.GPUOptions{AllowGrowth: new(true)}
	}
	options = proto.CloneOf(options)
	options.VisibleDeviceList = ""
	return options
}

func findsGPU(c *tfpb.ConfigProto) (bool, error) {
	c = proto.CloneOf(c)
	c.InterOpParallelismThreads, c.SessionInterOpThreadPool = 1, nil // no graph runs here
	config, err := proto.Marshal(c)
	if err != nil {
		return false, err
	}
	context, err := cbridge.NewContext(config)
	if err != nil {
		return false, err
	}
	defer context.Delete()
	devices, err := context.Devices()
	return slices.ContainsFunc(devices, func(d cbridge.Device) bool { return d.Type == "GPU" }), err
}
