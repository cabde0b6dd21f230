package front

import (
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/serve/catalog"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/metrics"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Front is what the protocols share. It is safe for concurrent use.
type Front struct {
	Catalog *catalog.Catalog
	Budget  *limits.Budget
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Request is one request in flight. Call Handle once, and Release when the answer has gone.
type Request struct {
	limits.Share
	// Method labels the metrics, so it must be one of a few constants.
	Method string

	front           *Front
	protocol, model string
	start           time.Time
}

// Begin starts a request.
func (f *Front) Begin(protocol, method string) *Request {
	return &Request{Share: limits.Share{Budget: f.Budget}, Method: method, front: f, protocol: protocol, start: time.Now()}
}

// Handle calls work, records how it ended, and returns its error or one for its panic.
func (r *Request) Handle(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			r.front.Log.Error("a request caused a panic", "panic", p, "stack", string(debug.Stack()))
			err = errs.Statusf(tf.Internal, "the server failed: see its log")
		}
		status := statuses.Of(err)
		if status.Code == tf.Internal || status.Code == tf.Unknown || status.Code == tf.DataLoss {
			r.front.Log.Error("a request failed", "model", r.model, "method", r.Method, "error", status.Message)
		}
		r.front.Metrics.Request(r.model, r.protocol, r.Method, status.Code, time.Since(r.start))
	}()
	return work()
}

// For notes which model the request is for, if the server knows the name.
func (r *Request) For(spec *servingpb.ModelSpec) {
	if name := spec.GetName(); r.front.Catalog.Has(name) {
		r.model = name
	}
}

// Use admits the request, and calls fn with the version that spec means.
func (r *Request) Use(spec *servingpb.ModelSpec, fn func(*servable.Version) error) error {
	r.For(spec)
	if err := r.Budget.Enter(); err != nil {
		return err
	}
	defer r.Budget.Leave()
	return r.front.Catalog.Use(spec, fn)
}

// Status takes no place among the requests in flight, since probes use it.
func (r *Request) Status(spec *servingpb.ModelSpec) ([]*servingpb.ModelVersionStatus, error) {
	r.For(spec)
	return r.front.Catalog.Status(spec)
}
