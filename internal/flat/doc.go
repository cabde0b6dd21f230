// Package flat lays named tensors out in one block of bytes, and reads them
// back in place. It serves tensormap's flat form and shmqueue's messages.
//
// A block is an entry count, then for each entry: the key's length, the key, one
// byte of dtype, the rank, the dimensions, the payload's length, and the payload.
// Every number but the dtype is a little-endian 64-bit integer.
package flat
