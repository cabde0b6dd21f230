package tf

// WarmVariations counts the sets of options with which a signature has been run.
func WarmVariations(m *Model, key string) (n int) {
	for _, entry := range m.signatures[key].varied.list() {
		if entry.prepared.route.pacer.warm.Load() {
			n++
		}
	}
	return n
}

// NativeThreads counts the process's threads that are not Go's.
var NativeThreads = nativeThreads

// WaitingRuns counts the runs that loop or block in a signature's session.
func WaitingRuns(s *Signature) int64 { return s.engine.waitingRuns.Load() }
