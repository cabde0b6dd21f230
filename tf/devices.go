package tf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/storage"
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
type Devices struct {
	context *cbridge.Context
	list    []Device
	// lifetime counts this value and each tensor on a device, because a
	// context must outlive its handles.
	lifetime storage.Array
}

// OpenDevices finds the devices. The options for threads, devices, GPU memory,
// op libraries and the raw config apply.
func OpenDevices(opts ...Option) (*Devices, error) {
	d, err := openDevices(opts)
	if err != nil {
		return nil, fmt.Errorf("tf: open devices: %w", err)
	}
	return d, nil
}

func openDevices(opts []Option) (*Devices, error) {
	o, err := collectOptions(opts)
	if err != nil {
		return nil, err
	}
	if err := o.loadLibraries(); err != nil {
		return nil, err
	}
	config, err := o.config()
	if err != nil {
		return nil, err
	}
	config.InterOpParallelismThreads = 1 // no graph runs here
	var context *cbridge.Context
	if err := withIntraOpPool(config, func(serialized []byte) (err error) {
		context, err = cbridge.NewContext(serialized)
		return err
	}); err != nil {
		return nil, err
	}
	owner := storage.NewBuffer(0, context.Delete)
	defer owner.Drop()
	found, err := context.Devices()
	if err != nil {
		return nil, fromStatus(err)
	}
	d := &Devices{context: context}
	for _, device := range found {
		d.list = append(d.list, Device{Name: localName(device.Name), Type: device.Type, MemoryBytes: device.MemoryBytes})
	}
	d.lifetime.Init(storage.Layout{DType: int32(tensor.Resource), Buffer: owner})
	return d, nil
}

// localName drops the job and task, and accepts "CPU:0" and "/cpu:0" as TensorFlow does.
func localName(name string) string {
	name = name[strings.LastIndex(name, "/")+1:]
	return "/device:" + strings.ToUpper(strings.TrimPrefix(name, "device:"))
}

// List returns the devices.
func (d *Devices) List() []Device {
	if d == nil {
		return nil
	}
	return slices.Clone(d.list)
}

// Copy returns a copy of t on a device, named as in "GPU:0" or "/device:GPU:0".
// t may be in Go or on another device. A variant goes with every tensor inside
// it, so an encoded map takes all its keys and values.
//
// The result is opaque, like an output of [KeepOutputs]: it feeds any model,
// [ToHost] reads it, and Close frees it.
func (d *Devices) Copy(t *tensor.Tensor, device string) (*tensor.Tensor, error) {
	copied, err := d.copy(t, localName(device))
	if err != nil {
		return nil, fmt.Errorf("tf: copy to %s: %w", device, fromStatus(err))
	}
	return copied, nil
}

func (d *Devices) copy(t *tensor.Tensor, device string) (*tensor.Tensor, error) {
	var names []string
	for _, known := range d.List() {
		names = append(names, known.Name)
	}
	if !slices.Contains(names, device) {
		return nil, inputErrorf(device, "unknown device; the devices are %s", quoteAll(names))
	}
	if err := d.lifetime.Acquire(); err != nil {
		return nil, err
	}
	defer d.lifetime.Release()
	a := (*storage.Array)(t)
	if err := a.AcquireAny(); err != nil {
		return nil, err
	}
	defer a.Release()

	source, size, done, err := d.handleTo(t)
	if err != nil {
		return nil, err
	}
	defer done()
	handle, err := source.CopyTo(d.context, device)
	if err != nil {
		return nil, err
	}
	placed, err := handle.Device()
	if err != nil {
		handle.Delete()
		return nil, err
	}
	context := d.lifetime.Layout().Buffer
	context.Hold()
	kept := &keptValue{handle: handle, device: localName(placed), context: d.context}
	if from := keptValueOf(t); from != nil {
		kept.sessions = from.sessions
	}
	return opaqueTensor(kept, &cbridge.Value{DType: int32(t.DType()), Shape: a.Layout().Shape}, size, func() {
		handle.Delete()
		context.Drop()
	}), nil
}

// handleTo returns an acquired tensor as a handle, valid until done is called.
// A value from other Devices goes by way of the host.
func (d *Devices) handleTo(t *tensor.Tensor) (handle *cbridge.Handle, size int, done func(), err error) {
	if kept := keptValueOf(t); kept != nil && kept.context == d.context {
		return kept.handle, 0, func() {}, nil
	}
	native, size, release, err := onHost(t)
	if err != nil {
		return nil, 0, nil, err
	}
	defer release()
	if handle, err = cbridge.NewHandle(native); err != nil {
		return nil, 0, nil, err
	}
	return handle, size, handle.Delete, nil
}

// Close lets go of the devices. Tensors already on them stay valid.
func (d *Devices) Close() error {
	if d == nil {
		return nil
	}
	return d.lifetime.Close()
}
