package rest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/internal/serve/front"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Handler serves /v1/models, /healthz and /readyz.
type Handler struct {
	*front.Front
	Timeout time.Duration // for a call of a model; none unless positive
}

// exchange is one request and its answer.
type exchange struct {
	*front.Request
	spec    *servingpb.ModelSpec
	in, out *buffer
	// status overrides the one that goes with an error's code.
	status int
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A writer that has no deadlines, such as some middleware's, is left to its server's timeouts.
	control := http.NewResponseController(w)
	if r.ContentLength != 0 {
		_ = control.SetReadDeadline(time.Now().Add(h.Budget.Transfer))
	}
	if r.URL.Path == "/healthz" || r.URL.Path == "/readyz" {
		h.probe(w, r.URL.Path == "/readyz")
		return
	}
	x := &exchange{Request: h.Begin("rest", "unknown"), in: newBuffer(1), out: newBuffer(1)}
	defer x.Release()
	defer x.out.free()
	err := x.Handle(func() error {
		defer func() { x.in.free(); x.in = nil }()
		return h.route(x, r)
	})
	status := statuses.Of(err)
	if err != nil {
		x.out.bytes = append(restjson.AppendString(append(x.out.bytes[:0], `{"error": `...), status.Message), '}')
	}
	x.out.bytes = append(x.out.bytes, '\n')
	x.Release()
	x.Count(limits.Overhead + int64(len(x.out.bytes))) // a slow reader holds this much

	_ = control.SetWriteDeadline(time.Now().Add(h.Budget.Transfer))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(x.out.bytes)))
	w.WriteHeader(cmp.Or(x.status, httpStatuses[status.Code], http.StatusInternalServerError))
	_, _ = w.Write(x.out.bytes) // fails only if the client has left
}

func (h *Handler) probe(w http.ResponseWriter, readiness bool) {
	if readiness && !h.Catalog.Ready() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

const statusClientClosed = 499

var httpStatuses = map[tf.Code]int{
	0:                     http.StatusOK,
	tf.Canceled:           statusClientClosed,
	tf.InvalidArgument:    http.StatusBadRequest,
	tf.DeadlineExceeded:   http.StatusGatewayTimeout,
	tf.NotFound:           http.StatusNotFound,
	tf.AlreadyExists:      http.StatusConflict,
	tf.PermissionDenied:   http.StatusForbidden,
	tf.ResourceExhausted:  http.StatusTooManyRequests,
	tf.FailedPrecondition: http.StatusBadRequest,
	tf.Aborted:            http.StatusConflict,
	tf.OutOfRange:         http.StatusBadRequest,
	tf.Unimplemented:      http.StatusNotImplemented,
	tf.Unavailable:        http.StatusServiceUnavailable,
	tf.Unauthenticated:    http.StatusUnauthorized,
}

// paths captures the model, the version, the label and what is asked of them.
var paths = regexp.MustCompile(`^(?i)/v1/models(?:/([^/:]+))?(?:/versions/(\d+)|/labels/([^/:]+))?(:[a-z]+|/metadata)?$`)

func (h *Handler) route(x *exchange, r *http.Request) error {
	path := r.URL.EscapedPath()
	parts := paths.FindStringSubmatch(path)
	if parts == nil && !strings.HasPrefix(strings.ToLower(path), "/v1/") {
		return errs.Statusf(tf.NotFound, "Not found: %.200s. Models are at /v1/models/NAME", path)
	}
	var post func(context.Context) error
	switch {
	case parts == nil:
	case r.Method == http.MethodGet && !strings.HasPrefix(parts[4], ":"):
		return x.get(parts)
	case r.Method != http.MethodPost || parts[1] == "":
	case parts[4] == ":predict":
		x.Method, post = "predict", x.predict
	case parts[4] == ":classify":
		x.Method, post = "classify", x.classify
	case parts[4] == ":regress":
		x.Method, post = "regress", x.regress
	}
	if post == nil {
		return statuses.Invalidf("Malformed request: %.20s %.200s", r.Method, path)
	}
	if err := x.setSpec(parts); err != nil {
		return err
	}
	if err := x.readBody(r); err != nil {
		return err
	}
	ctx := r.Context()
	if h.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, h.Timeout)
		defer cancel()
	}
	return post(ctx)
}

func (x *exchange) setSpec(parts []string) error {
	name, nameErr := url.PathUnescape(parts[1])
	label, labelErr := url.PathUnescape(parts[3])
	if err := cmp.Or(nameErr, labelErr); err != nil {
		return statuses.Invalidf("Failed to decode the path: %v", err)
	}
	x.spec = &servingpb.ModelSpec{Name: name}
	x.For(x.spec)
	if label != "" {
		x.spec.VersionLabel = &label
	}
	if parts[2] == "" {
		return nil
	}
	version, err := strconv.ParseInt(parts[2], 10, 64)
	if err != nil {
		return statuses.Invalidf("Failed to convert version: %.200s to numeric.", parts[2])
	}
	x.spec.Version = &servingpb.Int64Value{Value: version}
	return nil
}

func (x *exchange) get(parts []string) error {
	get := x.modelStatus
	if x.Method = "status"; parts[4] != "" {
		x.Method, get = "metadata", x.metadata
	}
	if parts[1] == "" {
		return statuses.Invalidf("Missing model name in request.")
	}
	if err := x.setSpec(parts); err != nil {
		return err
	}
	return get()
}
