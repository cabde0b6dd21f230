package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"
)

var errSocketInUse = errors.New("another server is listening on it")

// openSocket leaves the Unix socket to a server that is still using it, and takes it
// over once that has gone. So a new server can be started before the old one is stopped.
func (p *ports) openSocket(ctx context.Context) error {
	err := p.trySocket()
	if !errors.Is(err, errSocketInUse) {
		return err
	}
	p.log.Warn("waiting for the Unix socket", "error", err)
	go func() {
		for ticks := time.Tick(100 * time.Millisecond); errors.Is(err, errSocketInUse); err = p.trySocket() {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
		if err != nil {
			p.failed <- err
		}
	}()
	return nil
}

func (p *ports) trySocket() error {
	l, err := listenUnix(p.flags.socket)
	if err != nil {
		return fmt.Errorf("--grpc_socket_path %s: %w", p.flags.socket, err)
	}
	p.serveGRPC(l, "UNIX socket "+p.flags.socket)
	return nil
}

// listenUnix replaces a socket that a killed server has left, and no other kind of file.
func listenUnix(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, errors.New("a file that is not a socket is in the way")
	} else if err == nil {
		probe, err := net.Dial("unix", path)
		if err == nil {
			_ = probe.Close()
			return nil, errSocketInUse
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // if that fails, so does Listen
		}
	}
	l, err := net.Listen("unix", path)
	if errors.Is(err, syscall.EADDRINUSE) { // another server was quicker
		return nil, errSocketInUse
	}
	return l, err
}
