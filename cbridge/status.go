package cbridge

// #include "shim.h"
import "C"

import "github.com/tensorbridge/tensorbridge/internal/errs"

// Status is a failed TF_Status, with a Code and a Message.
type Status = errs.Status

// withStatus returns the failure that call leaves in a new status, if any.
func withStatus(call func(*C.TF_Status)) error {
	status := C.tb_TF_NewStatus()
	call(status)
	return consumeStatus(status)
}

func consumeStatus(status *C.TF_Status) error {
	defer C.tb_TF_DeleteStatus(status)
	if code := C.tb_TF_GetCode(status); code != 0 {
		return &Status{Code: errs.Code(code), Message: C.GoString(C.tb_TF_Message(status))}
	}
	return nil
}
