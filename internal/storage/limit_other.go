//go:build !linux

package storage

// MaxAlloc returns the largest allocation worth asking for.
func MaxAlloc() int64 { return defaultMaxAlloc }
