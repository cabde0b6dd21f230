//go:build !linux

package shmqueue

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

var errNotLinux = fmt.Errorf("the queue needs Linux, and this is %s: %w", runtime.GOOS, errors.ErrUnsupported)

func create(string, Config) (*peer, error) { return nil, errNotLinux }
func open(string) (*peer, error)           { return nil, errNotLinux }

// No peer exists here, so the rest only lets the package compile.

type file struct{}

func (*file) mapAll(Config) ([]byte, error) { return nil, errNotLinux }
func (*file) claim(uint32) (bool, error)    { return false, errNotLinux }
func (*file) claimed(uint32) bool           { return false }
func (*file) leave() (bool, error)          { return false, errNotLinux }
func (*file) close()                        {}

func futexWait(*atomic.Uint32, uint32, time.Duration) bool { return false }
func futexWake(*atomic.Uint32)                             {}
