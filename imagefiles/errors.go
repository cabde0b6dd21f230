package imagefiles

import (
	"errors"
	"fmt"
)

// Causes of a [FileError], for [errors.Is].
var (
	ErrFormat   = errors.New("it is not a JPEG, PNG, GIF, BMP, WebP or JPEG XL image")
	ErrTooLarge = errors.New("more pixels than the limit")
)

// FileError reports a file that cannot be decoded.
type FileError struct {
	Row int // of the batch
	Err error
}

func (e *FileError) Error() string { return fmt.Sprintf("file %d: %v", e.Row, e.Err) }
func (e *FileError) Unwrap() error { return e.Err }
