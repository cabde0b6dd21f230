package storage

import "errors"

// NewGroupBuffer returns a Buffer, with one hold, for Go memory that refers to
// other Arrays. Its release closes them. It needs no cleanup, because the memory
// of each member has its own.
func NewGroupBuffer(members []Array) *Buffer {
	b := &Buffer{members: members}
	b.holds.Store(1)
	return b
}

// CloseAll closes every Array. The errors are releases' panics.
func CloseAll(arrays []Array) error {
	var failures []error
	for i := range arrays {
		if err := arrays[i].Close(); err != nil {
			failures = append(failures, err)
		}
	}
	return errors.Join(failures...)
}
