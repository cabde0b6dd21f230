package cbridge

// #include "shim.h"
import "C"

// Status is a failed TF_Status.
type Status struct {
	Code    int
	Message string
}

func (s *Status) Error() string { return s.Message }

// withStatus returns the failure that call leaves in a new status, if any.
func withStatus(call func(*C.TF_Status)) error {
	status := C.tb_TF_NewStatus()
	call(status)
	return consumeStatus(status)
}

func consumeStatus(status *C.TF_Status) error {
	defer C.tb_TF_DeleteStatus(status)
	if code := C.tb_TF_GetCode(status); code != 0 {
		return &Status{Code: int(code), Message: C.GoString(C.tb_TF_Message(status))}
	}
	return nil
}
