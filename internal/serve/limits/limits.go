package limits

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// Limits converts to serving.Limits, which documents it.
type Limits struct {
	RequestBytes  int64
	Requests      int
	BytesInFlight int64
	Transfer      time.Duration
}

// The defaults. That of BytesInFlight is at least four times RequestBytes.
const (
	DefaultRequestBytes  = 128 << 20
	DefaultRequests      = 4096
	DefaultBytesInFlight = 512 << 20
	DefaultTransfer      = 30 * time.Second
)

// Overhead is roughly what a request takes before it has a body: a goroutine and its buffers.
const Overhead = 16 << 10

// smallRequest is the most that a request may hold and still use the last eighth
// of BytesInFlight, so that a few large ones cannot keep out all the others.
const smallRequest = 1 << 20

// Budget counts what the requests in flight hold. It is safe for concurrent use.
type Budget struct {
	Limits
	requests, bytes atomic.Int64
}

// NewBudget fills in the defaults.
func NewBudget(l Limits) (*Budget, error) {
	const maxMessage = 1<<31 - 1 // protobuf's
	if l.RequestBytes < 0 || l.RequestBytes > maxMessage || l.Requests < 0 || l.BytesInFlight < 0 || l.Transfer < 0 {
		return nil, fmt.Errorf("invalid limits %+v: none can be negative, and a request must be under 2 GiB", l)
	}
	l.RequestBytes, l.Requests = cmp.Or(l.RequestBytes, DefaultRequestBytes), cmp.Or(l.Requests, DefaultRequests)
	l.BytesInFlight = cmp.Or(l.BytesInFlight, max(DefaultBytesInFlight, 4*l.RequestBytes))
	l.Transfer = cmp.Or(l.Transfer, DefaultTransfer)
	return &Budget{Limits: l}, nil
}

// InFlight returns the requests that are at a model, and the bytes that all requests hold.
func (b *Budget) InFlight() (requests, bytes int64) { return b.requests.Load(), b.bytes.Load() }

// Enter takes a place for a request that has arrived whole, so slow senders take none.
func (b *Budget) Enter() error {
	if b.requests.Add(1) > int64(b.Requests) {
		b.Leave()
		return errs.Statusf(errs.Unavailable, "the server is overloaded: %d requests are in flight", b.Requests)
	}
	return nil
}

// Leave undoes Enter.
func (b *Budget) Leave() { b.requests.Add(-1) }

// Share is the memory of one request. Take it before allocating, and always Release it.
type Share struct {
	Budget        *Budget
	held, decoded int64
}

// Take counts n more bytes, if there is room.
func (s *Share) Take(n int64) error {
	limit := s.Budget.BytesInFlight
	if s.held+n > smallRequest {
		limit -= limit / 8
	}
	if s.held+n > limit {
		return errs.Statusf(errs.InvalidArgument, "the request needs more than the %d bytes that this server can give one", limit)
	}
	if s.Budget.bytes.Add(n) > limit {
		s.Budget.bytes.Add(-n)
		return errs.Statusf(errs.Unavailable, "the server is overloaded: other requests hold its %d bytes", s.Budget.BytesInFlight)
	}
	s.held += n
	return nil
}

// TakeDecoded is Take for what a request decodes to.
func (s *Share) TakeDecoded(n int64) error {
	if n > s.DecodedLeft() {
		return errs.Statusf(errs.InvalidArgument, "the request decodes to more than the limit of %d bytes", s.Budget.RequestBytes)
	}
	s.decoded += n
	return s.Take(n)
}

// DecodedLeft returns the most that TakeDecoded could still take.
func (s *Share) DecodedLeft() int64 { return s.Budget.RequestBytes - s.decoded }

// ReturnDecoded gives back some of what TakeDecoded took.
func (s *Share) ReturnDecoded(n int64) {
	s.decoded -= n
	s.Count(-n)
}

// Count counts bytes that exist already, such as a response's, even past the limit.
func (s *Share) Count(n int64) {
	s.Budget.bytes.Add(n)
	s.held += n
}

// Release gives everything back.
func (s *Share) Release() { s.Count(-s.held) }
