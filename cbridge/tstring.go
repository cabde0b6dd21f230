package cbridge

import (
	"encoding/binary"
	"unsafe"
)

// A TF_TString is 24 bytes. The low two bits of the first say where its text is.
const (
	tstringSize = 24
	maxSmall    = 22 // the text follows the first byte, and then a NUL

	smallString  = 0
	largeString  = 1 // size, capacity, pointer
	offsetString = 2 // 32-bit size, 32-bit distance from the struct
	viewString   = 3 // size, pointer
)

var littleEndian = binary.LittleEndian

// stringsSize returns the room that putStrings needs.
func stringsSize(values []string) int {
	size := len(values) * tstringSize
	for _, s := range values {
		if len(s) > maxSmall {
			size += len(s) + 1
		}
	}
	return size
}

// putStrings writes an array of TF_TStrings, then the long ones' text, to a
// block that will not move. If it has room for just the array, the long ones are
// left with null pointers.
//
// Long strings are marked LARGE, though their text is not theirs to free. A
// VIEW would be wrong: TensorFlow's copies of a VIEW point at the same text, and
// outlive the tensor. It copies a LARGE string's text, and it never moves from
// or destroys the elements of a buffer from TF_NewTensor while that tensor exists.
// Use NewTensor instead if a slice of it could outlive it, and for the few ops
// that replace elements in place, such as InplaceUpdate.
func putStrings(block []byte, values []string) {
	text := len(values) * tstringSize
	for i, s := range values {
		header := (*[tstringSize]byte)(block[i*tstringSize:])
		if len(s) <= maxSmall {
			*header = [tstringSize]byte{byte(len(s)<<2) | smallString}
			copy(header[1:], s)
			continue
		}
		littleEndian.PutUint64(header[0:], uint64(len(s))<<2|largeString)
		littleEndian.PutUint64(header[8:], uint64(len(s)))
		if text == len(block) {
			littleEndian.PutUint64(header[16:], 0)
			continue
		}
		littleEndian.PutUint64(header[16:], uint64(uintptr(unsafe.Pointer(&block[text]))))
		text += copy(block[text:], s)
		block[text] = 0
		text++
	}
}

// textOf returns a TF_TString's text in place.
func textOf(s unsafe.Pointer) []byte {
	switch *(*byte)(s) & 3 {
	case smallString:
		return unsafe.Slice((*byte)(unsafe.Add(s, 1)), *(*byte)(s)>>2)
	case largeString:
		return unsafe.Slice(*(**byte)(unsafe.Add(s, 16)), *(*uint64)(s)>>2)
	case offsetString:
		return unsafe.Slice((*byte)(unsafe.Add(s, *(*uint32)(unsafe.Add(s, 4)))), *(*uint32)(s)>>2)
	default:
		return unsafe.Slice(*(**byte)(unsafe.Add(s, 8)), *(*uint64)(s)>>2)
	}
}
