package tensormap

import (
	"os"
	"os/signal"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// leaseCheckInterval covers for a program that has reset or ignored SIGIO. The
// kernel holds a writer up for 45 seconds, by default.
const leaseCheckInterval = time.Second

// leaseSet watches the leases of this process, with a goroutine while there are any.
type leaseSet struct {
	mu   sync.Mutex // taken after a mapping's
	fds  map[*mapping]uintptr
	wake chan os.Signal // the goroutine ends when it is closed
}

var leases = leaseSet{fds: map[*mapping]uintptr{}}

// maxLeases leaves most of the process's descriptors, and of its 65,530 mappings,
// to the rest of the program.
func maxLeases() int {
	var files unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files)
	return int(min(files.Cur/4, 4096))
}

// take fails if the file is another user's or is open for writing, or if there
// are too many leases.
func (s *leaseSet) take(m *mapping) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.fds) >= maxLeases() {
		return false
	}
	if len(s.fds) == 0 {
		s.wake = make(chan os.Signal, 1)
		signal.Notify(s.wake, unix.SIGIO)
		go s.watch(s.wake)
	}
	fd := m.file.Fd()
	s.fds[m] = fd
	_, _ = unix.FcntlInt(fd, unix.F_SETOWN, os.Getpid()) // Signal the process, whichever thread this is.
	_, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_RDLCK)
	if err != nil {
		s.remove(m)
	}
	return err == nil
}

func (s *leaseSet) forget(m *mapping) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(m)
}

func (s *leaseSet) remove(m *mapping) {
	if _, watched := s.fds[m]; !watched {
		return
	}
	if delete(s.fds, m); len(s.fds) == 0 {
		signal.Stop(s.wake)
		close(s.wake)
	}
}

func (s *leaseSet) watch(wake <-chan os.Signal) {
	for open := true; open; {
		select {
		case _, open = <-wake:
		case <-time.After(leaseCheckInterval):
		}
		s.detachBroken()
	}
}

func (s *leaseSet) detachBroken() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for m, fd := range s.fds {
		if kind, err := unix.FcntlInt(fd, unix.F_GETLEASE, 0); err != nil || kind != unix.F_RDLCK {
			s.remove(m)
			go m.detach()
		}
	}
}
