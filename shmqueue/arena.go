package shmqueue

import (
	"cmp"
	"slices"
)

// The arena is handed out first-fit from a sorted table of gaps. Taking the
// lowest gap keeps a queue that drains promptly in the same few, cached pages,
// and merging gaps leaves an empty queue with one that spans the arena.
//
// Everything here needs the lock.

// freeRanges returns the gaps. They are none if the count is damaged.
func (s *segment) freeRanges() []extent {
	n := s.gapCount
	if uint64(n) > uint64(len(s.gaps)) {
		s.markDamaged()
		return nil
	}
	return s.gaps[:n]
}

// firstFit returns the index of the first gap that holds size bytes, or -1.
func (s *segment) firstFit(size uint64) int {
	return slices.IndexFunc(s.freeRanges(), func(gap extent) bool { return gap.size >= size })
}

// allocate takes room for a message of size bytes.
func (s *segment) allocate(size uint64) (extent, bool) {
	gaps, room := s.freeRanges(), padded(size)
	i := s.firstFit(room)
	if i < 0 || i >= len(gaps) {
		return extent{}, false
	}
	gap := gaps[i]
	if !s.contains(gap) || gap.size < room {
		s.markDamaged()
		return extent{}, false
	}
	if gap.size == room {
		s.gapCount = uint32(len(slices.Delete(gaps, i, i+1)))
	} else {
		gaps[i] = extent{gap.offset + room, gap.size - room}
	}
	return extent{gap.offset, size}, true
}

// deallocate gives a message's room back.
func (s *segment) deallocate(e extent) {
	e.size = padded(e.size)
	gaps := s.freeRanges()
	from, _ := slices.BinarySearchFunc(gaps, e, byOffset)
	to := from
	if to < len(gaps) && gaps[to].offset == e.offset+e.size {
		e.size += gaps[to].size
		to++
	}
	if from > 0 && gaps[from-1].offset+gaps[from-1].size == e.offset {
		from--
		e = extent{gaps[from].offset, gaps[from].size + e.size}
	}
	if from == to && len(gaps) == len(s.gaps) {
		s.markDamaged()
		return
	}
	s.gapCount = uint32(len(slices.Replace(gaps, from, to, e)))
}

// rebuildGaps makes the gaps the complement of the messages' extents.
func (s *segment) rebuildGaps(taken []extent) {
	slices.SortFunc(taken, byOffset)
	gaps, end := s.gaps[:0], uint64(0)
	for _, e := range append(taken, extent{offset: uint64(len(s.arena))}) {
		if e.offset < end {
			s.markDamaged()
			return
		}
		if e.offset > end {
			gaps = append(gaps, extent{end, e.offset - end})
		}
		end = e.offset + padded(e.size)
	}
	s.gapCount = uint32(len(gaps))
}

func byOffset(a, b extent) int { return cmp.Compare(a.offset, b.offset) }
