package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/internal/serve/catalog"
	"github.com/tensorbridge/tensorbridge/internal/serve/configfile"
	"github.com/tensorbridge/tensorbridge/internal/serve/front"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/metrics"
	"github.com/tensorbridge/tensorbridge/internal/serve/rest"
	"github.com/tensorbridge/tensorbridge/internal/serve/rpc"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Server is a set of named, versioned models. It comes from [New], and is safe for concurrent use.
type Server struct {
	config Config
	front  *front.Front
	rest   *rest.Handler
	guard  *rpc.Guard
	health *health.Server
}

// New returns a Server with no models. It opens no port.
func New(c Config) (*Server, error) {
	budget, err := limits.NewBudget(limits.Limits(c.Limits))
	if err != nil {
		return nil, wrap(err, "new")
	}
	if c.Batching != nil {
		c.Batching = new(*c.Batching)
	}
	log := cmp.Or(c.Logger, slog.Default())
	s := &Server{config: c, front: &front.Front{Budget: budget, Log: log}, guard: rpc.NewGuard(budget), health: health.NewServer()}
	s.rest = &rest.Handler{Front: s.front, Timeout: cmp.Or(c.RESTTimeout, 30*time.Second)}
	s.front.Catalog = catalog.New(catalog.Config{
		Settings: servable.Settings{
			Options: slices.Clone(c.Options), Optimize: !c.NoOptimization, WarmUpRepeats: max(cmp.Or(c.WarmUpRepeats, 1), 0),
			CheckMethodNames: c.CheckMethodNames, TensorContent: c.TensorContent, Log: log,
			Batching: s.batchingFor, Observer: func(name string) func(context.Context, tf.CallInfo) { return s.front.Metrics.Calls(name) },
		},
		Poll: cmp.Or(c.Poll, time.Second), EarlyLabels: c.EarlyLabels,
		Retries: max(cmp.Or(c.Retries, 5), 0), RetryInterval: max(cmp.Or(c.RetryInterval, time.Minute), time.Millisecond),
		OnReady: func() { s.setHealth(healthpb.HealthCheckResponse_SERVING) },
	})
	s.front.Metrics = metrics.New(budget, s.front.Catalog.Statuses)
	s.setHealth(healthpb.HealthCheckResponse_NOT_SERVING)
	return s, nil
}

func wrap(err error, doing string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("serving: %s: %w", doing, err)
}

func (s *Server) setHealth(status healthpb.HealthCheckResponse_ServingStatus) {
	// TF Serving answers to the short names.
	for _, service := range []string{"", rpc.PredictionService, rpc.ModelService, "PredictionService", "ModelService"} {
		s.health.SetServingStatus(service, status)
	}
}

func (s *Server) batchingFor(name, dir string) (*batch.Config, error) {
	if s.config.Batching == nil {
		return nil, nil
	}
	config := *s.config.Batching
	if s.config.PerModelBatching && dir != "" {
		own, _, err := configfile.Batching(filepath.Join(dir, "batching_params.pbtxt"))
		if err == nil {
			config = *own
		} else if !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
	}
	record := s.front.Metrics.Batches(name)
	var stopped sync.Once
	config.Observer = func(info batch.Info) {
		if record(info); info.Stopped != nil {
			stopped.Do(func() {
				s.front.Log.Warn("batching has stopped", "model", name, "signature", info.Signature, "reason", info.Stopped)
			})
		}
		if observe := s.config.Batching.Observer; observe != nil {
			observe(info)
		}
	}
	return &config, nil
}

// ServeHTTP answers TF Serving's REST API under /v1/models/. It also answers /healthz,
// always with 200, and /readyz, with 200 once every model has had a version.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.rest.ServeHTTP(w, r) }

// RegisterGRPC adds TF Serving's PredictionService and ModelService to a server.
func (s *Server) RegisterGRPC(server grpc.ServiceRegistrar) {
	(&rpc.Services{Front: s.front, AllowReload: s.config.AllowConfigReload}).Register(server)
}

// RegisterHealth adds gRPC's health service, for a server that has none. It agrees with /readyz.
func (s *Server) RegisterHealth(server grpc.ServiceRegistrar) {
	s.guard.RegisterHealth(server, s.health)
}

// GRPCOptions are for grpc.NewServer. They apply the [Limits] to a request that is still
// arriving, raise grpc-go's limit of 4 MiB to RequestBytes, and accept gzip. They also hold
// all the server's services to protobuf, and take its one grpc.InTapHandle.
func (s *Server) GRPCOptions() []grpc.ServerOption { return s.guard.Options() }

// GRPCListener wraps a listener for a server that has [Server.GRPCOptions]. Requests that are
// still arriving through it, and answers that are not yet read, then count towards the [Limits].
func (s *Server) GRPCListener(l net.Listener) net.Listener { return s.guard.Listener(l) }

// Metrics returns the Server's metrics, to add to a Prometheus registry.
func (s *Server) Metrics() prometheus.Collector { return s.front.Metrics }

// Close frees every model, and fails the requests that are in them. To let those
// finish, shut down the HTTP and gRPC servers first. It can be repeated. It logs a
// model that cannot be freed yet, and the error is always nil.
func (s *Server) Close() error {
	s.health.Shutdown()
	s.front.Catalog.Close()
	return nil
}
