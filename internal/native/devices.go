package native

import (
	"runtime"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/inuse"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// Devices copies tensors to this machine's devices.
type Devices struct {
	context *cbridge.Context
	list    []cbridge.Device
	// users counts the copies in progress and the tensors on devices, because a
	// context must outlive its handles.
	users *inuse.Count
}

// OpenDevices finds the devices.
func OpenDevices(c *Config) (*Devices, error) {
	config, err := c.Load()
	if err != nil {
		return nil, err
	}
	config.InterOpParallelismThreads = 1 // no graph runs here
	d := new(Devices)
	if err := withIntraOpPool(config, func(serialized []byte) (err error) {
		d.context, err = cbridge.NewContext(serialized)
		return err
	}); err != nil {
		return nil, err
	}
	if d.list, err = d.context.Devices(); err != nil {
		d.context.Delete()
		return nil, err
	}
	for i := range d.list {
		d.list[i].Name = graphdef.LocalDevice(d.list[i].Name)
	}
	d.users = inuse.New(d.context.Delete)
	runtime.AddCleanup(d, func(users *inuse.Count) { users.Close() }, d.users)
	return d, nil
}

// List returns the devices, which must not be modified.
func (d *Devices) List() []cbridge.Device {
	if d == nil {
		return nil
	}
	return d.list
}

// Copy returns an opaque copy of t on a device.
func (d *Devices) Copy(t *tensor.Tensor, device string) (*tensor.Tensor, error) {
	device = graphdef.LocalDevice(device)
	names := lists.Map(d.List(), func(known cbridge.Device) string { return known.Name })
	if !slices.Contains(names, device) {
		return nil, errs.Inputf(device, "unknown device; the devices are %s", errs.QuoteAll(names))
	}
	users := d.users // a tensor's release must not keep d from being collected
	if !users.Enter() {
		return nil, errs.ErrModelClosed
	}
	defer users.Leave()
	a := (*storage.Array)(t)
	if err := a.AcquireAny(); err != nil {
		return nil, err
	}
	defer a.Release()
	if t.DType() == tensor.Variant && !strings.HasPrefix(device, "/device:CPU:") {
		return d.copySplit(t, device)
	}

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
	users.Hold()
	kept := &Kept{handle: handle, Device: graphdef.LocalDevice(placed), context: d.context}
	if from := KeptOf(t); from != nil {
		kept.sessions = from.sessions
	}
	return opaqueTensor(kept, &cbridge.Value{DType: int32(t.DType()), Shape: a.Layout().Shape}, size, func() {
		handle.Delete()
		users.Leave()
	}), nil
}

// handleTo returns an acquired tensor as a handle, valid until done is called.
// A value from other Devices goes by way of the host.
func (d *Devices) handleTo(t *tensor.Tensor) (handle *cbridge.Handle, size int, done func(), err error) {
	if kept := KeptOf(t); kept != nil && kept.context == d.context {
		return kept.handle, 0, func() {}, nil
	}
	hosted, size, release, err := onHost(t)
	if err != nil {
		return nil, 0, nil, err
	}
	defer release()
	if handle, err = cbridge.NewHandle(hosted); err != nil {
		return nil, 0, nil, err
	}
	return handle, size, handle.Delete, nil
}

// Close frees the devices, once no tensor is on them.
func (d *Devices) Close() {
	if d != nil && d.users != nil {
		d.users.Close()
	}
}
