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
	// Neighbours nearly always share a Buffer, so drop their holds together.
	var last *Buffer
	spare := int64(0) // holds on last, beyond that one
	drop := func() {
		if last != nil {
			last.holds.Add(-spare)
			if err := last.drop(); err != nil {
				failures = append(failures, err)
			}
		}
	}
	for i := range arrays {
		switch b := arrays[i].markClosed(); b {
		case nil:
		case last:
			spare++
		default:
			drop()
			last, spare = b, 0
		}
	}
	drop()
	return errors.Join(failures...)
}
