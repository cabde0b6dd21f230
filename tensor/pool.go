package tensor

import (
	"fmt"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// Pool is an [Allocator] that reuses the Go memory of closed tensors. What it
// hands out is always zeroed, and its bytes are aligned for TensorFlow. It is
// safe for concurrent use.
type Pool struct {
	maxIdle int

	mu      sync.Mutex
	idle    map[sizeClass][]idleBlock // oldest first
	bytes   int                       // in idle
	returns uint64
}

// NewPool returns a Pool that keeps at most maxIdleBytes that no tensor is using.
// Past that, what has been idle longest is left to the collector. Storage in use
// is not limited.
func NewPool(maxIdleBytes int) *Pool {
	return &Pool{maxIdle: maxIdleBytes, idle: map[sizeClass][]idleBlock{}}
}

type sizeClass struct {
	bytes   int
	strings bool
}

type idleBlock struct {
	bytes    []byte
	strings  []string
	returned uint64 // the Pool's count of returns at the time
}

// classOf rounds n elements up to one of four sizes for each doubling, so that
// batches of similar sizes share blocks and less than a fifth of a large one is waste.
func classOf(n int, dt DType) (sizeClass, error) {
	stride := dt.info().stride
	if n < 0 {
		return sizeClass{}, fmt.Errorf("tensor: pool: the length %d is negative", n)
	}
	if err := storage.CheckAlloc(n, stride); err != nil {
		return sizeClass{}, fmt.Errorf("tensor: pool: the length %d is %w", n, err)
	}
	size := max(n*stride, 1)
	step := max(1<<bits.Len(uint(size))/8, storage.Alignment)
	return sizeClass{(size + step - 1) / step * step, dt == String}, nil
}

// Bytes implements [Allocator].
func (p *Pool) Bytes(n int) ([]byte, func(), error) {
	class, err := classOf(n, Uint8)
	if err != nil {
		return nil, nil, err
	}
	block := p.take(class)
	clear(block.bytes)
	if block.bytes == nil {
		block.bytes = storage.Alloc(class.bytes)
	}
	return block.bytes, p.releaser(class, block), nil
}

// Strings implements [Allocator].
func (p *Pool) Strings(n int) ([]string, func(), error) {
	class, err := classOf(n, String)
	if err != nil {
		return nil, nil, err
	}
	block := p.take(class)
	if block.strings == nil {
		block.strings = make([]string, class.bytes/String.info().stride)
	}
	return block.strings, p.releaser(class, block), nil
}

// take returns the most recently used block, or an empty one.
func (p *Pool) take(class sizeClass) idleBlock {
	if p == nil {
		return idleBlock{}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	blocks := p.idle[class]
	if len(blocks) == 0 {
		return idleBlock{}
	}
	last := len(blocks) - 1
	block := blocks[last]
	blocks[last] = idleBlock{}
	p.idle[class] = blocks[:last]
	p.bytes -= class.bytes
	return block
}

func (p *Pool) releaser(class sizeClass, block idleBlock) func() {
	var released atomic.Bool
	return func() {
		if p != nil && class.bytes <= p.maxIdle && released.CompareAndSwap(false, true) {
			clear(block.strings) // now, so that an idle block keeps no text alive
			p.put(class, block)
		}
	}
}

func (p *Pool) put(class sizeClass, block idleBlock) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.bytes > p.maxIdle-class.bytes {
		p.dropOldest()
	}
	p.returns++
	block.returned = p.returns
	p.idle[class] = append(p.idle[class], block)
	p.bytes += class.bytes
}

func (p *Pool) dropOldest() {
	var oldest sizeClass
	earliest := p.returns
	for class, blocks := range p.idle {
		if len(blocks) > 0 && blocks[0].returned <= earliest {
			oldest, earliest = class, blocks[0].returned
		}
	}
	p.idle[oldest][0] = idleBlock{}
	p.idle[oldest] = p.idle[oldest][1:]
	p.bytes -= oldest.bytes
}
