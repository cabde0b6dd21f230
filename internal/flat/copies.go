package flat

import "github.com/tensorbridge/tensorbridge/internal/storage"

// Copies gathers large payloads, to copy them on several cores.
type Copies struct {
	payloads []payload
	bytes    int
}

type payload struct {
	dst, src []byte
	from     *storage.Array
}

// Add has Finish copy src, the payload of an acquired Array, to dst, and release it.
func (c *Copies) Add(dst, src []byte, from *storage.Array) {
	c.payloads, c.bytes = append(c.payloads, payload{dst, src, from}), c.bytes+len(src)
}

// Finish makes the copies.
func (c *Copies) Finish() {
	if len(c.payloads) == 0 {
		return
	}
	payloads := c.payloads // so that c can stay on its owner's stack
	storage.Split(c.bytes, storage.MinCopyPart, func(start, end int) {
		for _, p := range payloads {
			if low, high := max(start, 0), min(end, len(p.src)); low < high {
				copy(p.dst[low:high], p.src[low:])
			}
			start, end = start-len(p.src), end-len(p.src)
		}
	})
	for _, p := range payloads {
		p.from.Release()
	}
}
