package cbridge

// #include "shim.h"
import "C"

import "sync/atomic"

var live struct{ objects, bytes atomic.Int64 }

// Live returns the number of native objects that exist (graphs, sessions,
// contexts, tensors, unfinished Frames and feeds that TensorFlow has kept), and
// the bytes in the tensors among them.
func Live() (objects, bytes int64) {
	var given, givenBytes C.int64_t
	C.tb_given(&given, &givenBytes)
	return live.objects.Load() + int64(given), live.bytes.Load() + int64(givenBytes)
}
