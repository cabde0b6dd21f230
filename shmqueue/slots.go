package shmqueue

import (
	"cmp"
	"slices"
)

// A message goes from free to its writer (reserve), to queued (commit), to its
// reader (take), and back to free (release). Everything here needs the lock.
//
// A process may die between any two instructions, so two rules hold throughout:
//
//   - A slot's other fields are written before the store to its owner, which is
//     the moment that the change happens. Whoever inherits the lock calls
//     rebuild for the rest.
//   - Sleepers are woken before the change that they wait for. They then wait
//     for the lock, and so see either the change or that its holder died. Waking
//     them afterwards would leave a moment in which a death loses the wake-up.

// lease is a peer's own record of a slot that it holds, which no other process can alter.
type lease struct {
	extent
	slot uint32
}

func (s *segment) bytes(l lease) []byte { return s.arena[l.offset : l.offset+l.size : l.offset+l.size] }

// markDamaged fails the queue for every peer.
func (s *segment) markDamaged() {
	s.receivers.interrupt()
	s.senders.interrupt()
	s.status = statusDamaged
}

// sendable returns the reason, if any, that the queue accepts no messages.
func (s *segment) sendable() error {
	switch s.status {
	case statusOpen:
		return nil
	case statusEnded:
		return ErrEnded
	}
	return ErrDamaged
}

// slotOf returns slot i if it has the expected owner. Anything else is damage.
func (s *segment) slotOf(i, owner uint32) *slot {
	if uint64(i) >= uint64(len(s.slots)) || s.slots[i].owner.Load() != owner {
		s.markDamaged()
		return nil
	}
	return &s.slots[i]
}

func (s *segment) hasSpareSlot() bool { return uint64(s.used) < uint64(len(s.slots)) }

// reserve gives peer a slot and size bytes, if there is room.
func (s *segment) reserve(peer uint32, size uint64) (lease, bool) {
	if !s.hasSpareSlot() {
		return lease{}, false
	}
	i := s.spare
	spare := s.slotOf(i, slotFree)
	if spare == nil {
		return lease{}, false
	}
	e, ok := s.allocate(size)
	if !ok {
		return lease{}, false
	}
	spare.offset, spare.size = e.offset, e.size
	spare.owner.Store(peer)
	s.spare = spare.next
	s.used++
	return lease{e, i}, true
}

// commit queues the message that peer has written.
func (s *segment) commit(peer uint32, l lease) error {
	written := s.slotOf(l.slot, peer)
	if err := s.sendable(); err != nil || written == nil {
		return cmp.Or(err, ErrDamaged)
	}
	s.receivers.signal()
	s.sent++
	written.order = s.sent
	written.owner.Store(slotQueued)
	s.enqueue(l.slot)
	return nil
}

func (s *segment) enqueue(i uint32) {
	if s.queued == 0 {
		s.oldest = i
	} else if newest := s.slotOf(s.newest, slotQueued); newest != nil {
		newest.next = i
	}
	s.newest = i
	s.queued++
}

// take gives peer the oldest queued message, if there is one.
func (s *segment) take(peer uint32) (lease, bool) {
	if s.queued == 0 || s.status >= statusDamaged {
		return lease{}, false
	}
	i := s.oldest
	oldest := s.slotOf(i, slotQueued)
	if oldest == nil {
		return lease{}, false
	}
	e := extent{oldest.offset, oldest.size}
	if !s.contains(e) {
		s.markDamaged()
		return lease{}, false
	}
	s.wakeDormantSenders()
	oldest.owner.Store(peer)
	s.oldest = oldest.next
	s.queued--
	return lease{e, i}, true
}

// undelivered counts the queued messages. It reads only the owners, so it alone
// needs no lock, and is right even if the lock's holder died.
func (s *segment) undelivered() (n int) {
	for i := range s.slots {
		if s.slots[i].owner.Load() == slotQueued {
			n++
		}
	}
	return n
}

// wakeDormantSenders wakes senders that sleep with no timeout, so that they check for
// dead peers again.
func (s *segment) wakeDormantSenders() {
	if s.dormant != 0 {
		s.senders.signal()
		s.dormant = 0
	}
}

// release frees a message that peer was writing or reading.
func (s *segment) release(peer uint32, l lease) {
	held := s.slotOf(l.slot, peer)
	if held == nil {
		return
	}
	s.senders.signal()
	held.owner.Store(slotFree)
	held.next, s.spare = s.spare, l.slot
	s.used--
	s.deallocate(l.extent)
}

// end refuses further messages.
func (s *segment) end() error {
	if s.status >= statusDamaged {
		return ErrDamaged
	}
	s.receivers.signal()
	s.senders.signal()
	s.status = statusEnded
	return nil
}

// reap frees whatever dead peers hold, and reports whether there was any.
func (s *segment) reap(alive func(peer uint32) bool) (found bool) {
	isAlive := map[uint32]bool{slotFree: true, slotQueued: true}
	dead := func(peer uint32) bool {
		lives, known := isAlive[peer]
		if !known {
			lives = alive(peer)
			isAlive[peer] = lives
		}
		if !lives && !found {
			found = true
			s.senders.signal()
		}
		return !lives
	}
	for i := range s.slots {
		if owner := &s.slots[i].owner; dead(owner.Load()) {
			owner.Store(slotFree)
		}
	}
	if dead(s.starvedPeer) {
		s.starvedPeer = 0
	}
	if found {
		s.rebuild()
	}
	return found
}

// rebuild derives the lists, counts and gaps from the slots. It changes nothing
// that it reads, so a death partway through is mended by running it again.
func (s *segment) rebuild() {
	type message struct {
		order uint64
		slot  uint32
	}
	var (
		queued []message
		taken  []extent
	)
	for i := range slices.Backward(s.slots) {
		current := &s.slots[i]
		owner := current.owner.Load()
		if owner == slotFree {
			current.next, s.spare = s.spare, uint32(i)
			continue
		}
		e := extent{current.offset, current.size}
		if !s.contains(e) {
			s.markDamaged()
			return
		}
		taken = append(taken, e)
		if owner == slotQueued {
			queued = append(queued, message{current.order, uint32(i)})
		}
	}
	s.used, s.queued = uint32(len(taken)), 0
	slices.SortFunc(queued, func(a, b message) int { return cmp.Compare(a.order, b.order) })
	for _, m := range queued {
		s.enqueue(m.slot)
	}
	s.rebuildGaps(taken)
}
