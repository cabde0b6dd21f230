//go:build !linux

package tensormap

import "os"

// mapFile maps nothing, since only Linux says when a file is about to change.
func mapFile(*os.File) (_ block, mapped bool) { return block{}, false }
