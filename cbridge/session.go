package cbridge

// #include "shim.h"
import "C"

import "unsafe"

// Session is a TF_Session. Runs and Close may overlap; Delete may overlap nothing.
type Session struct{ c *C.TF_Session }

// NewSession starts a session on g, from a serialized ConfigProto. An empty
// target means this process. Nodes added to g later reach the session at its
// next run, and if TensorFlow refuses them there, it refuses every later run.
func NewSession(g *Graph, target string, config []byte) (*Session, error) {
	var texts cStrings
	defer texts.free()
	options := C.tb_TF_NewSessionOptions()
	defer C.tb_TF_DeleteSessionOptions(options)
	C.tb_TF_SetTarget(options, texts.add(target))
	var s Session
	err := withStatus(func(status *C.TF_Status) {
		C.tb_TF_SetConfig(options, unsafe.Pointer(first(config)), C.size_t(len(config)), status)
		if C.tb_TF_GetCode(status) == 0 {
			s.c = C.tb_new_session(g.c, options, status)
		}
	})
	if err != nil {
		return nil, err
	}
	live.objects.Add(1)
	return &s, nil
}

// Close cancels the runs in progress and fails all later ones.
func (s *Session) Close() error {
	return withStatus(func(status *C.TF_Status) { C.tb_TF_CloseSession(s.c, status) })
}

// Delete frees the Session and all that it holds.
func (s *Session) Delete() {
	// TF_DeleteSession frees the session whatever its status says.
	_ = withStatus(func(status *C.TF_Status) { C.tb_TF_DeleteSession(s.c, status) })
	live.objects.Add(-1)
}

// Disown takes a session that lasts as long as the process, and its graph, out
// of the counts of [Live].
func (s *Session) Disown(*Graph) { live.objects.Add(-2) }
