// Package npy reads and writes NumPy's .npy and .npz files.
//
// # One array
//
// [Read] and [Write] match numpy.load and numpy.save.
//
// # Named arrays
//
// [ReadArchive] and [WriteArchive] match numpy.load and numpy.savez. The map
// they use is the one that a model takes and returns.
//
// # Output larger than memory
//
// An [Appender] adds rows to a .npy file, batch by batch.
//
// # Dtypes
//
// Bools, sized integers, float16, float32, float64, complex64, complex128 and
// strings go both ways. Either byte order and either memory order is read.
// Pickled objects, records and dates are refused. NumPy has no names for
// TensorFlow's other dtypes, such as bfloat16, so cast those before writing.
package npy
