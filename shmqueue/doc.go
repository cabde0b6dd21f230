// Package shmqueue passes tensor maps between processes through shared memory,
// on Linux. A queue has a name, any number of producers and consumers, and
// limits on its messages and bytes. It survives the death of any of them.
//
// # Connecting
//
// One process calls [Create] and the others call [Open]. The queue lasts while
// any of them has it open, and the last [Queue.Close] removes it.
//
// # Sending
//
// [Queue.Send] copies a map in. [Queue.Build] makes the tensors in the queue's
// memory instead. Both wait for room. [Queue.End] ends the stream.
//
// # Receiving
//
// [Queue.Receive] returns a map that points into the queue's memory, where
// TensorFlow reads it without a copy. Closing the map gives the space back.
// Each message goes to one receiver, in the order of sending.
//
// # When a process dies
//
// What is lost is what it held: messages that it was still writing, and
// messages that it had received and not closed. Their space is back within a
// second. No message is delivered torn or twice.
package shmqueue
