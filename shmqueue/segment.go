package shmqueue

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/tensorbridge/tensorbridge/internal/storage"
)

// The segment's format, which docs/queue.md spells out. Any change to it or to
// the protocol needs a new version.
const (
	magic   = "TBSHMQ\r\n"
	version = 1

	labelSize = 28
	controlAt = 64
	slotsAt   = 256
	pageSize  = 4096

	maxMessagesLimit = 1 << 16
	maxBytesLimit    = math.MaxInt / 2
)

// control is the part of the header that changes. All but the atomics belong to
// the holder of the lock.
type control struct {
	lastPeer atomic.Uint32 // the last id given out
	_        [60]byte

	lock        atomic.Uint32 // the holder's id, with the contended bit
	status      uint32
	sent        uint64 // messages ever committed, which numbers them
	queued      uint32 // slots in the list from oldest to newest
	oldest      uint32
	newest      uint32
	used        uint32 // slots not in the list from spare
	spare       uint32
	gapCount    uint32 // entries in segment.gaps
	starvedPeer uint32 // the peer whose starved sender goes next, or 0
	dormant     uint32 // a sender sleeps with no timeout
	starvedSize uint64 // the size of that starved sender's message
	repairs     uint64 // times that the lock was taken from a dead peer

	receivers event
	senders   event
	_         [56]byte
}

// The values of control.status. Any other is damage too.
const (
	statusOpen = iota
	statusEnded
	statusDamaged
)

// slot describes one message. Every change to a message takes effect in one
// store to owner, and all the lists and counts can be rebuilt from the slots.
type slot struct {
	owner  atomic.Uint32 // slotFree, slotQueued, or the peer that is writing or reading it
	next   uint32        // in the list of queued or of spare slots
	order  uint64        // its place among queued messages
	offset uint64        // in the arena
	size   uint64
}

const (
	slotFree   = 0
	slotQueued = math.MaxUint32
)

// extent is a range of the arena.
type extent struct{ offset, size uint64 }

// segment is a mapped queue. The bounds of its slices come from a checked label.
// Their contents are untrusted, since any peer can overwrite them.
type segment struct {
	*control
	config Config
	slots  []slot
	gaps   []extent // the free ranges, by offset; control.gapCount of them count
	arena  []byte
}

// padded rounds a message's size up to keep the next one aligned.
func padded(size uint64) uint64 { return (size + storage.Alignment - 1) &^ (storage.Alignment - 1) }

func (c Config) check() error {
	if c.MaxMessages < 1 || c.MaxMessages > maxMessagesLimit {
		return fmt.Errorf("MaxMessages is %d; it must be from 1 to %d", c.MaxMessages, maxMessagesLimit)
	}
	if c.MaxBytes < storage.Alignment || c.MaxBytes > maxBytesLimit {
		return fmt.Errorf("MaxBytes is %d; it must be from %d to %d", c.MaxBytes, storage.Alignment, maxBytesLimit)
	}
	return nil
}

// offsets returns where the gaps and the arena start, and the segment's size.
func (c Config) offsets() (gapsAt, arenaAt, size int) {
	gapsAt = slotsAt + c.MaxMessages*int(unsafe.Sizeof(slot{}))
	gapsEnd := gapsAt + (c.MaxMessages+1)*int(unsafe.Sizeof(extent{}))
	arenaAt = (gapsEnd + pageSize - 1) &^ (pageSize - 1)
	return gapsAt, arenaAt, arenaAt + int(padded(uint64(c.MaxBytes)))
}

// label returns the first bytes of a segment: the magic number, version and limits.
func (c Config) label() []byte {
	b := binary.LittleEndian.AppendUint32([]byte(magic), version)
	b = binary.LittleEndian.AppendUint32(b, uint32(c.MaxMessages))
	b = binary.LittleEndian.AppendUint64(b, uint64(c.MaxBytes))
	return binary.LittleEndian.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func hasMagic(label []byte) bool {
	return len(label) >= len(magic) && string(label[:len(magic)]) == magic
}

// parseLabel checks the start of a segment whose file has the given size.
func parseLabel(label []byte, fileSize int64) (Config, error) {
	if len(label) < labelSize || !hasMagic(label) {
		return Config{}, fmt.Errorf("%w: it does not start with the magic number", ErrDamaged)
	}
	if v := binary.LittleEndian.Uint32(label[8:]); v != version {
		return Config{}, fmt.Errorf("%w: its format is version %d, and this program reads version %d", ErrDamaged, v, version)
	}
	c := Config{
		MaxMessages: int(binary.LittleEndian.Uint32(label[12:])),
		MaxBytes:    int(binary.LittleEndian.Uint64(label[16:])),
	}
	if c.check() != nil || string(c.label()) != string(label) {
		return Config{}, fmt.Errorf("%w: its limits fail their check", ErrDamaged)
	}
	if _, _, size := c.offsets(); int64(size) != fileSize {
		return Config{}, fmt.Errorf("%w: it has %d bytes, not %d", ErrDamaged, fileSize, size)
	}
	return c, nil
}

// overlay lays the structures over a mapping of the size that c gives.
func overlay(memory []byte, c Config) segment {
	gapsAt, arenaAt, _ := c.offsets()
	return segment{
		control: (*control)(unsafe.Pointer(&memory[controlAt])),
		config:  c,
		slots:   unsafe.Slice((*slot)(unsafe.Pointer(&memory[slotsAt])), c.MaxMessages),
		gaps:    unsafe.Slice((*extent)(unsafe.Pointer(&memory[gapsAt])), c.MaxMessages+1),
		arena:   memory[arenaAt:],
	}
}

// contains reports whether a message can lie at e.
func (s *segment) contains(e extent) bool {
	end := uint64(len(s.arena))
	return e.offset%storage.Alignment == 0 && e.offset <= end && e.size > 0 && e.size <= end-e.offset
}
