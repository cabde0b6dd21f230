package rpc

import (
	"container/list"
	"context"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"

	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
)

// Guard bounds the requests that are still arriving, which no handler sees: grpc-go
// gathers a whole message first. It cancels one that takes too long, and the oldest
// when too many bytes have come in, since it started, that are in no finished message.
type Guard struct {
	limits    limits.Limits
	unzipping chan struct{} // a few kilobytes can be a whole RequestBytes, so these take turns

	mu        sync.Mutex // guards the rest
	unclaimed int64      // only its differences mean anything
	arriving  list.List  // of *arrival, oldest first
}

type arrival struct {
	guard     *Guard
	cancel    context.CancelFunc
	timer     *time.Timer
	place     *list.Element
	unclaimed int64 // the Guard's, at the start
}

type arrivalKey struct{}

// NewGuard takes limits whose defaults are filled in.
func NewGuard(l limits.Limits) *Guard {
	return &Guard{limits: l, unzipping: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))}
}

// Options returns those that a server needs for the limits to hold.
func (g *Guard) Options() []grpc.ServerOption {
	const window, headers = 1 << 20, 64 << 10
	return []grpc.ServerOption{
		grpc.InTapHandle(g.begin),
		grpc.MaxRecvMsgSize(int(g.limits.RequestBytes)),
		grpc.MaxConcurrentStreams(uint32(min(g.limits.Requests, 1<<30))),
		grpc.MaxHeaderListSize(headers),
		grpc.ConnectionTimeout(g.limits.Transfer),
		// A window that adapts can reach 16 MiB, which each stream could then fill after its message.
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(4 * window),
		grpc.RPCDecompressor(unzipper{g}), //nolint:staticcheck // what replaces it is global to the process
	}
}

func (g *Guard) begin(ctx context.Context, info *tap.Info) (context.Context, error) {
	if !strings.HasPrefix(info.FullMethodName, "/"+PredictionService+"/") && !strings.HasPrefix(info.FullMethodName, "/"+ModelService+"/") {
		return ctx, nil
	}
	a := &arrival{guard: g}
	ctx, a.cancel = context.WithCancel(ctx) // or else it ends with its stream
	g.mu.Lock()
	defer g.mu.Unlock()
	g.addLocked(limits.Overhead)
	a.unclaimed, a.place = g.unclaimed, g.arriving.PushBack(a)
	a.timer = time.AfterFunc(g.limits.Transfer, func() {
		a.cancel()
		a.end(0)
	})
	return context.WithValue(ctx, arrivalKey{}, a), nil
}

// end notes that a message of some size has arrived, or never will. It can be repeated.
func (a *arrival) end(size int) {
	a.guard.mu.Lock()
	defer a.guard.mu.Unlock()
	a.endLocked()
	a.guard.unclaimed -= int64(size)
}

func (a *arrival) endLocked() {
	if a.place != nil {
		a.timer.Stop()
		a.guard.arriving.Remove(a.place)
		a.guard.unclaimed, a.place = a.guard.unclaimed-limits.Overhead, nil
	}
}

func (g *Guard) add(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.addLocked(n)
}

func (g *Guard) addLocked(n int) {
	for g.unclaimed += int64(n); g.arriving.Len() > 0; {
		oldest := g.arriving.Front().Value.(*arrival)
		if g.unclaimed-oldest.unclaimed <= g.limits.BytesInFlight {
			return
		}
		oldest.cancel()
		oldest.endLocked()
	}
}

// Listener counts what arrives through l.
func (g *Guard) Listener(l net.Listener) net.Listener { return listener{l, g} }

type listener struct {
	net.Listener
	guard *Guard
}

func (l listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return conn{c, l.guard}, nil
}

type conn struct {
	net.Conn
	guard *Guard
}

func (c conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.guard.add(n)
	return n, err
}

type unzipper struct{ *Guard }

func (unzipper) Type() string { return "gzip" }

// Do returns a byte too many of a message that is too large, which grpc-go then refuses.
// For a damaged one it returns a malformed message, since an error would be sent as INTERNAL.
func (u unzipper) Do(r io.Reader) ([]byte, error) {
	u.unzipping <- struct{}{}
	defer func() { <-u.unzipping }()
	var data []byte
	unzipped, err := gzip.NewReader(r)
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(unzipped, u.limits.RequestBytes+1))
	}
	if err != nil {
		data = []byte{0}
	}
	u.add(len(data)) // since end takes off this size
	return data, nil
}
