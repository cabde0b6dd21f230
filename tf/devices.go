package tf

import (
	"github.com/tensorbridge/tensorbridge/internal/native"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Device describes a processor of this machine.
type Device struct {
	Name        string // such as "/device:CPU:0"
	Type        string // such as "CPU" or "GPU"
	MemoryBytes int64  // the limit that TensorFlow reports
}

// Devices lists this machine's devices and copies tensors to them. It is safe
// for concurrent use.
type Devices native.Devices

func (d *Devices) devices() *native.Devices { return (*native.Devices)(d) }

// OpenDevices finds the devices. The options for threads, devices, GPU memory,
// op libraries and the raw config apply.
func OpenDevices(opts ...Option) (*Devices, error) {
	o, err := collectOptions(opts, forDevices)
	if err != nil {
		return nil, wrap(err, "open devices")
	}
	d, err := native.OpenDevices(&o.Config.Config.Config)
	return (*Devices)(d), wrap(err, "open devices")
}

// List returns the devices.
func (d *Devices) List() []Device {
	var list []Device
	for _, device := range d.devices().List() {
		list = append(list, Device(device))
	}
	return list
}

// Copy returns a copy of t on a device, named as in "GPU:0" or "/device:GPU:0".
// t may be in Go or on another device. A variant takes the tensors inside it
// along, but on a GPU its strings and a map's keys stay on the host.
//
// The result is opaque, like an output of [KeepOutputs]: it feeds any model,
// [ToHost] reads it, and Close frees it.
func (d *Devices) Copy(t *tensor.Tensor, device string) (*tensor.Tensor, error) {
	copied, err := d.devices().Copy(t, device)
	return copied, wrap(err, "copy to", device)
}

// Close lets go of the devices. Tensors already on them stay valid.
func (d *Devices) Close() error {
	d.devices().Close()
	return nil
}

// ToHost returns a copy of t in Go memory, wherever t is: kept in TensorFlow by
// [KeepOutputs], on a device, or in Go already. Of the options, only
// [WithLimits] applies.
func ToHost(t *tensor.Tensor, opts ...Option) (*tensor.Tensor, error) {
	o, err := collectOptions(opts, forToHost)
	if err != nil {
		return nil, wrap(err, "copy to host")
	}
	copied, err := native.ToHost(t, o.VariantLimits)
	return copied, wrap(err, "copy to host")
}

// DeviceOf returns the name of the device that holds t, such as
// "/device:GPU:0", or "" if t is not held by TensorFlow.
func DeviceOf(t *tensor.Tensor) string {
	if t == nil || native.KeptOf(t) == nil {
		return ""
	}
	return native.KeptOf(t).Device
}
