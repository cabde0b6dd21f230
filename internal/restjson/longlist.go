package restjson

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/storage"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// pieceSize is how much text a core parses at a time. A long list has at least two pieces.
const pieceSize = 32 << 10

var comma = []byte{','}

// numbersAhead returns the long list of numbers that seems to be next, or nil,
// and how far it looked. Only its characters are checked, and not all of those.
func (s *scanner) numbersAhead() (list []byte, lookedTo int) {
	if s.peek() != '[' || len(s.data)-s.pos < 2*pieceSize {
		return nil, s.pos
	}
	list, _, _ = bytes.Cut(s.data[s.pos:], []byte{'"'})
	lookedTo = s.pos + len(list)
	if len(list) < 2*pieceSize {
		return nil, lookedTo
	}
	list, _, _ = bytes.Cut(list, []byte{'}'})
	list = list[:bytes.LastIndexByte(list, ']')+1]
	if len(list) < 2*pieceSize || bytes.IndexByte(list, '{') >= 0 || bytes.Count(list, []byte{'['}) != bytes.Count(list, []byte{']'}) {
		return nil, lookedTo
	}
	return list, lookedTo
}

// brackets counts those before and after one element.
type brackets struct{ opened, closed uint8 }

// piece is some text between commas, with the index of its first element.
type piece struct {
	text  []byte
	first int
}

// longList consumes a long list of numbers on several cores. In an even list,
// element i follows i commas, so each piece knows where its elements go. If anything
// is amiss it changes nothing and returns false, and value then says what.
func (c *column) longList(s *scanner) bool {
	list, _ := s.numbersAhead()
	if list == nil || !c.isNumber() {
		return false
	}
	var pieces []piece
	n := 0
	for rest := list; len(rest) > 0; {
		end := len(rest)
		if next := bytes.IndexByte(rest[min(pieceSize, end):], ','); next >= 0 {
			end = pieceSize + next
		}
		pieces = append(pieces, piece{rest[:end], n})
		n, rest = n+1+bytes.Count(rest[:end], comma), rest[min(end+1, len(rest)):]
	}
	width, around := c.bits/8, make([]brackets, n)
	grown := slices.Grow(c.bytes, n*width)[:len(c.bytes)+n*width]
	var failed atomic.Bool
	storage.Split(len(pieces), 1, func(from, to int) {
		for _, p := range pieces[from:to] {
			if !c.parsePiece(p.text, grown[len(c.bytes)+p.first*width:], around[p.first:]) {
				failed.Store(true)
			}
		}
	})
	if failed.Load() {
		return false
	}
	shape := shapeOf(around)
	if shape == nil || (c.ranked || c.shape != nil) && !slices.Equal(shape, c.shape) {
		return false
	}
	c.shape, c.ranked, c.bytes, s.pos = shape, true, grown, s.pos+len(list)
	return true
}

func (c *column) parsePiece(text, elements []byte, around []brackets) bool {
	s, width := scanner{data: text}, c.bits/8
	for i := 0; ; i++ {
		b := &around[i]
		for b.opened < tensor.MaxRank && s.accept('[') {
			b.opened++
		}
		s.peek()
		bits, err := c.bare(&s)
		if err != nil {
			return false
		}
		switch element := elements[i*width:]; width { // no wider, since the next element may be another core's
		case 1:
			element[0] = byte(bits)
		case 2:
			binary.LittleEndian.PutUint16(element, uint16(bits))
		case 4:
			binary.LittleEndian.PutUint32(element, uint32(bits))
		default:
			binary.LittleEndian.PutUint64(element, bits)
		}
		for b.closed < tensor.MaxRank && s.accept(']') {
			b.closed++
		}
		if !s.accept(',') {
			return s.pos == len(text)
		}
	}
}

// shapeOf returns the shape of a list from the brackets around its elements, or nil if it is uneven.
func shapeOf(around []brackets) tensor.Shape {
	rank := int(around[0].opened)
	shape, items := make(tensor.Shape, rank), make([]int64, rank) // items counts those of each open list
	closed := rank
	for i, b := range around {
		if int(b.opened) != closed {
			return nil
		}
		if closed = int(b.closed); closed > rank || (closed == rank) != (i == len(around)-1) {
			return nil
		}
		for depth := rank - 1; depth >= 0; depth-- {
			if items[depth]++; depth < rank-closed {
				break
			}
			if shape[depth] != 0 && shape[depth] != items[depth] {
				return nil
			}
			shape[depth], items[depth] = items[depth], 0
		}
	}
	return shape
}
