package storage

import (
	"sync"

	"golang.org/x/sys/unix"
)

// MaxAlloc returns the largest allocation worth asking for: the machine's
// memory and swap. Go ends the process when the kernel refuses one.
var MaxAlloc = sync.OnceValue(func() int64 {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return defaultMaxAlloc
	}
	return int64(info.Totalram+info.Totalswap) * int64(info.Unit)
})
