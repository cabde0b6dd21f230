package storage

import "encoding/binary"

// AllBools reports whether each byte is 0 or 1. Neither Go nor C++ knows what
// to do with any other bool.
func AllBools(b []byte) bool {
	var bits uint64
	for ; len(b) >= 8; b = b[8:] {
		bits |= binary.LittleEndian.Uint64(b)
	}
	for _, x := range b {
		bits |= uint64(x)
	}
	return bits&^0x0101010101010101 == 0
}
