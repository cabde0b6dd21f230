package cbridge

// #include "shim.h"
import "C"

import "unsafe"

// Context is a TFE_Context. Only the eager API can hold a tensor on a device.
type Context struct{ c *C.TFE_Context }

// Device describes one of a Context's devices.
type Device struct {
	Name, Type  string
	MemoryBytes int64
}

// NewContext makes a Context from a serialized ConfigProto.
func NewContext(config []byte) (*Context, error) {
	options := C.tb_TFE_NewContextOptions()
	defer C.tb_TFE_DeleteContextOptions(options)
	var c Context
	err := withStatus(func(status *C.TF_Status) {
		C.tb_TFE_ContextOptionsSetConfig(options, unsafe.Pointer(first(config)), C.size_t(len(config)), status)
		if C.tb_TF_GetCode(status) == 0 {
			c.c = C.tb_new_context(options, status)
		}
	})
	if err != nil {
		return nil, err
	}
	live.objects.Add(1)
	return &c, nil
}

// Delete frees the Context. Its Handles must have been deleted.
func (c *Context) Delete() {
	C.tb_TFE_DeleteContext(c.c)
	live.objects.Add(-1)
}

// Devices lists the Context's devices.
func (c *Context) Devices() ([]Device, error) {
	var devices []Device
	err := withStatus(func(status *C.TF_Status) {
		list := C.tb_TFE_ContextListDevices(c.c, status)
		if C.tb_TF_GetCode(status) != 0 {
			return
		}
		defer C.tb_TF_DeleteDeviceList(list)
		for i := range C.tb_TF_DeviceListCount(list) {
			devices = append(devices, Device{
				Name:        C.GoString(C.tb_TF_DeviceListName(list, i, status)),
				Type:        C.GoString(C.tb_TF_DeviceListType(list, i, status)),
				MemoryBytes: int64(C.tb_TF_DeviceListMemoryBytes(list, i, status)),
			})
		}
	})
	return devices, err
}

// Handle is a TFE_TensorHandle: a tensor on some device.
type Handle struct{ c *C.TFE_TensorHandle }

func newHandle(create func(*C.TF_Status) *C.TFE_TensorHandle) (*Handle, error) {
	var h Handle
	if err := withStatus(func(status *C.TF_Status) { h.c = create(status) }); err != nil {
		return nil, err
	}
	live.objects.Add(1)
	return &h, nil
}

// NewHandle returns a Handle on the host that shares t's buffer, and may outlive t.
func NewHandle(t *Tensor) (*Handle, error) {
	return newHandle(func(status *C.TF_Status) *C.TFE_TensorHandle { return C.tb_TFE_NewTensorHandle(t.c, status) })
}

// CopyTo copies the value to one of c's devices. A variant's tensors go with it.
func (h *Handle) CopyTo(c *Context, device string) (*Handle, error) {
	var texts cStrings
	defer texts.free()
	return newHandle(func(status *C.TF_Status) *C.TFE_TensorHandle {
		return C.tb_TFE_TensorHandleCopyToDevice(h.c, c.c, texts.add(device), status)
	})
}

// Device returns the name of the device whose memory holds the value.
func (h *Handle) Device() (name string, err error) {
	err = withStatus(func(status *C.TF_Status) { name = C.GoString(C.tb_TFE_TensorHandleBackingDeviceName(h.c, status)) })
	return name, err
}

// Resolve returns the value on the host.
func (h *Handle) Resolve() (*Tensor, error) {
	var t *C.TF_Tensor
	if err := withStatus(func(status *C.TF_Status) { t = C.tb_TFE_TensorHandleResolve(h.c, status) }); err != nil {
		return nil, err
	}
	return adopt(t), nil
}

// Delete frees the Handle.
func (h *Handle) Delete() {
	C.tb_TFE_DeleteTensorHandle(h.c)
	live.objects.Add(-1)
}
