//go:build !linux

package native

import "time"

// awaitPoolThreads gives TensorFlow's threads time to leave the queues of a session
// whose runs have all ended. Only Linux shows when they have.
func awaitPoolThreads() { time.Sleep(50 * time.Millisecond) }

func notingThreads(create func() error) error { return create() }
