package cbridge

// #include "shim.h"
import "C"

import (
	"bytes"
	"runtime"
	"unsafe"
)

// cStrings holds the C strings for one call.
type cStrings []*C.char

func (c *cStrings) add(s string) *C.char {
	*c = append(*c, C.CString(s))
	return (*c)[len(*c)-1]
}

func (c *cStrings) free() {
	for _, s := range *c {
		C.free(unsafe.Pointer(s))
	}
}

// first returns the address of a slice that holds no Go pointers. Its type
// spares the call a pointer check.
func first[T any](s []T) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(s))) }

// withBuffer lends data to call as a TF_Buffer.
func withBuffer(data []byte, call func(*C.TF_Buffer, *C.TF_Status)) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	buffer := C.TF_Buffer{length: C.size_t(len(data))}
	if len(data) > 0 {
		pinner.Pin(&data[0])
		buffer.data = unsafe.Pointer(&data[0])
	}
	return withStatus(func(status *C.TF_Status) { call(&buffer, status) })
}

// readBuffer returns a copy of what call writes to a new TF_Buffer.
func readBuffer(call func(*C.TF_Buffer, *C.TF_Status)) ([]byte, error) {
	buffer := C.tb_TF_NewBuffer()
	defer C.tb_TF_DeleteBuffer(buffer)
	if err := withStatus(func(status *C.TF_Status) { call(buffer, status) }); err != nil {
		return nil, err
	}
	return bytes.Clone(unsafe.Slice((*byte)(buffer.data), buffer.length)), nil
}
