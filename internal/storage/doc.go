// Package storage holds the memory behind tensors and the private counts that
// decide when foreign memory is released.
//
// An [Array] is a typed, shaped window on memory. On the Go heap it needs
// nothing more. On foreign memory it also points at a [Buffer], which counts
// one hold for each open Array and one for each use in progress, and runs its
// release when the count reaches zero. Code that touches an Array's memory
// brackets the access with [Array.Acquire] and [Array.Release], so a
// concurrent Close can delay the release but never pull memory from under it.
package storage
