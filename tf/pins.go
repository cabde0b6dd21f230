package tf

import "slices"

// Some variants point into the session that made them: a shuffled dataset at its
// resources, a lock at its mutex. Even deleting one touches that session. So
// whatever could hold such a variant pins the session, which can then be closed
// but is freed only with its last pin.

func pin(sessions []*native) {
	for _, n := range sessions {
		n.pins.Add(1)
	}
}

func unpin(sessions []*native) {
	for _, n := range sessions {
		n.delete()
	}
}

// sessionsBehindOutputs returns the sessions that a variant from this call could point into.
func (c *call) sessionsBehindOutputs() []*native {
	e := c.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	sessions := slices.Clone(e.pinned)
	if e.index.boundVariants {
		sessions = append(sessions, e.native)
	}
	for _, t := range c.given {
		if kept := keptValueOf(t); kept != nil {
			sessions = append(sessions, without(kept.sessions, sessions)...)
		}
	}
	return sessions
}

// pinUntilFreed pins the sessions behind an input that e could store.
func (e *engine) pinUntilFreed(sessions []*native) {
	e.mu.Lock()
	defer e.mu.Unlock()
	added := without(sessions, append([]*native{e.native}, e.pinned...))
	pin(added)
	e.pinned = append(e.pinned, added...)
}

func without(sessions, known []*native) []*native {
	return slices.DeleteFunc(slices.Clone(sessions), func(n *native) bool { return slices.Contains(known, n) })
}
