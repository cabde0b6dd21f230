package shmqueue

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
)

var (
	// ErrTooLarge reports a message that could not fit even an empty queue.
	ErrTooLarge = errors.New("the message can never fit")
	// ErrEnded reports a send after [Queue.End].
	ErrEnded = errors.New("the stream has ended")
	// ErrDamaged reports shared memory that something else has overwritten, or
	// that is in another version's format.
	ErrDamaged = errors.New("the segment is damaged or incompatible")
	// ErrUndelivered reports that the last [Queue.Close] discarded queued messages.
	ErrUndelivered = errors.New("the queue was removed with messages that nobody received")

	errNilQueue = errors.New("nil queue")
)

// Config bounds a queue. A message counts against both limits from the moment
// that its sender gets room until its receiver closes it.
type Config struct {
	// MaxMessages is from 1 to 65,536.
	MaxMessages int
	// MaxBytes is the memory for messages, and so the largest [MessageSize].
	MaxBytes int
}

// Queue is one process's handle on a named queue, for sending, receiving or
// both. It is safe for concurrent use.
type Queue struct {
	name string
	peer *peer
}

// Create makes a queue and reserves all its memory. The name is up to 200 bytes
// with no slash. If some process has a queue of that name open, the error is
// [io/fs.ErrExist]. What dead processes left behind, under any name, is removed.
func Create(name string, c Config) (*Queue, error) {
	return attach("create", name, func() (*peer, error) {
		if err := c.check(); err != nil {
			return nil, err
		}
		return create(name, c)
	})
}

// Open attaches to a queue that another handle has open. If there is none, the
// error is [io/fs.ErrNotExist].
func Open(name string) (*Queue, error) {
	return attach("open", name, func() (*peer, error) { return open(name) })
}

func attach(verb, name string, connect func() (*peer, error)) (*Queue, error) {
	const longestName = 200
	q := &Queue{name: name}
	if name == "" || len(name) > longestName || strings.ContainsAny(name, "/\x00") {
		return nil, q.failed(verb, fmt.Errorf("a name must be 1 to %d bytes, with no slash or NUL", longestName))
	}
	var err error
	if q.peer, err = connect(); err != nil {
		return nil, q.failed(verb, err)
	}
	runtime.AddCleanup(q, func(p *peer) { _ = p.close() }, q.peer)
	return q, nil
}

// End ends the stream for every process, and can be repeated. Receivers drain
// what is queued and then get [io.EOF]. Sends fail with [ErrEnded], even those
// that are under way.
func (q *Queue) End() error {
	defer runtime.KeepAlive(q)
	p := q.attachment()
	return q.failed("end", p.locked(context.Background(), func() error { return p.end() }))
}

// Stats is a queue's state at one moment, across all processes.
type Stats struct {
	Config
	Queued    int // messages waiting for a receiver
	Held      int // messages being written, or received and not yet closed
	UsedBytes int // by both kinds, each rounded up to 64
}

// Stats returns the queue's limits and how much of them is in use.
func (q *Queue) Stats() (Stats, error) {
	defer runtime.KeepAlive(q)
	var s Stats
	p := q.attachment()
	err := p.locked(context.Background(), func() error {
		p.reap(p.alive)
		used := len(p.arena)
		for _, gap := range p.freeRanges() {
			used -= int(gap.size)
		}
		if p.status >= statusDamaged {
			return ErrDamaged
		}
		s = Stats{Config: p.config, Queued: int(p.queued), Held: int(p.used - p.queued), UsedBytes: used}
		return nil
	})
	return s, q.failed("stats of", err)
}

// Close detaches this handle, and can be repeated. Its waiting calls return
// [tensor.ErrClosed]. Messages that it has received stay valid until they are
// closed. The last handle to close removes the queue, and returns
// [ErrUndelivered] if messages were still queued. Close does not end the stream.
func (q *Queue) Close() error {
	if q.attachment() == nil {
		return nil
	}
	return q.failed("close", q.peer.close())
}

func (q *Queue) attachment() *peer {
	if q == nil {
		return nil
	}
	return q.peer
}

// failed adds the verb and the queue's name to any error.
func (q *Queue) failed(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case q == nil:
		return fmt.Errorf("shmqueue: %s: %w", verb, err)
	}
	return fmt.Errorf("shmqueue: %s %q: %w", verb, q.name, err)
}
