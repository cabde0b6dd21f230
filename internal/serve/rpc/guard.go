package rpc

import (
	"container/list"
	"context"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/tap"

	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
)

// Guard bounds the requests that are still arriving, which no handler sees: grpc-go
// gathers a whole message first. It cancels one that takes too long, and the oldest
// when too many bytes have come in, since it started, that are in no finished message.
type Guard struct {
	budget    *limits.Budget
	hasHealth atomic.Bool   // the health service is ours, and so says when its requests have arrived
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

// NewGuard returns a Guard that can serve any number of servers and listeners.
func NewGuard(budget *limits.Budget) *Guard {
	return &Guard{budget: budget, unzipping: make(chan struct{}, min(runtime.GOMAXPROCS(0), 4))}
}

// Options returns those that a server needs for the limits to hold.
func (g *Guard) Options() []grpc.ServerOption {
	const window, headers = 1 << 20, 64 << 10
	return []grpc.ServerOption{
		grpc.InTapHandle(g.begin),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(grpcproto.Name)}),
		grpc.MaxRecvMsgSize(int(g.budget.RequestBytes)),
		grpc.MaxConcurrentStreams(uint32(min(g.budget.Requests, 1<<30))),
		grpc.MaxHeaderListSize(headers),
		grpc.ConnectionTimeout(g.budget.Transfer),
		// A window that adapts can reach 16 MiB, which each stream could then fill after its message.
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(4 * window),
		grpc.RPCDecompressor(unzipper{g}), //nolint:staticcheck // what replaces it is global to the process
	}
}

func (g *Guard) begin(ctx context.Context, info *tap.Info) (context.Context, error) {
	service, _, _ := strings.Cut(strings.TrimPrefix(info.FullMethodName, "/"), "/")
	if service != PredictionService && service != ModelService && (service != healthpb.Health_ServiceDesc.ServiceName || !g.hasHealth.Load()) {
		return ctx, nil
	}
	a := &arrival{guard: g}
	ctx, a.cancel = context.WithCancel(ctx) // or else it ends with its stream
	g.mu.Lock()
	defer g.mu.Unlock()
	g.addLocked(limits.Overhead)
	a.unclaimed, a.place = g.unclaimed, g.arriving.PushBack(a)
	a.timer = time.AfterFunc(g.budget.Transfer, func() {
		a.cancel()
		a.end(0)
	})
	return context.WithValue(ctx, arrivalKey{}, a), nil
}

// arrived ends a request's arrival, if a Guard is watching it.
func arrived(ctx context.Context, size int) {
	if a, guarded := ctx.Value(arrivalKey{}).(*arrival); guarded {
		a.end(size)
	}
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
		if g.unclaimed-oldest.unclaimed <= g.budget.BytesInFlight {
			return
		}
		oldest.cancel()
		oldest.endLocked()
	}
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
		data, err = io.ReadAll(io.LimitReader(unzipped, u.budget.RequestBytes+1))
	}
	if err != nil {
		data = []byte{0}
	}
	u.add(len(data)) // since end takes off this size
	return data, nil
}
