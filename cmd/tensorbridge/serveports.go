package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"

	"github.com/tensorbridge/tensorbridge/internal/serve/configfile"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/serving"
)

const (
	// drainTime is what Kubernetes allows by default before it kills a process.
	drainTime = 30 * time.Second
	// idleTime outlasts the ten minutes of some load balancers, which would otherwise
	// send requests on a connection that is being closed.
	idleTime = 11 * time.Minute
)

// ports are the servers in front of a serving.Server.
type ports struct {
	flags  *serveFlags
	log    *slog.Logger
	models *serving.Server
	http   *http.Server
	grpc   *grpc.Server
	failed chan error
}

// newPorts checks the flags, and opens nothing yet.
func newPorts(models *serving.Server, f *serveFlags, log *slog.Logger) (*ports, error) {
	switch {
	case f.port == 0 && f.restPort == 0 && f.socket == "":
		return nil, usageErrorf("nothing to listen on: give --port, --rest_api_port or --grpc_socket_path")
	case f.port == f.restPort && f.port != 0:
		return nil, usageErrorf("--port and --rest_api_port must differ")
	}
	p := &ports{flags: f, log: log, models: models, failed: make(chan error, 3)}
	options, err := p.grpcOptions()
	if err != nil {
		return nil, err
	}
	handler, err := p.handler()
	if err != nil {
		return nil, err
	}
	p.http = &http.Server{
		Handler: handler, ReadTimeout: cmp.Or(f.plain.Limits.Transfer, limits.DefaultTransfer),
		IdleTimeout: idleTime, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	p.grpc = grpc.NewServer(options...)
	if models.RegisterGRPC(p.grpc); f.health {
		models.RegisterHealth(p.grpc)
	}
	return p, nil
}

func (p *ports) handler() (_ http.Handler, err error) {
	metricsPath := configfile.DefaultMetricsPath
	if p.flags.monitoringFile != "" {
		if metricsPath, err = configfile.MetricsPath(p.flags.monitoringFile); err != nil {
			return nil, err
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(p.models.Metrics(), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 16})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.flags.cors {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.Header().Set("Access-Control-Allow-Methods", "POST, GET")
			w.Header().Set("Access-Control-Allow-Headers", "Content-Type")
		}
		switch {
		case p.flags.cors && r.Method == http.MethodOptions: // a browser asks for those headers
		case r.URL.Path == metricsPath && metricsPath != "":
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(drainTime)) // net/http's own writer has deadlines
			metrics.ServeHTTP(w, r)
		default:
			p.models.ServeHTTP(w, r)
		}
	}), nil
}

func (p *ports) grpcOptions() ([]grpc.ServerOption, error) {
	arguments, err := channelOptions(p.flags.channelArguments, p.log)
	if err != nil {
		return nil, err
	}
	options := append(p.models.GRPCOptions(), arguments...)
	if p.flags.tlsFile == "" {
		return options, nil
	}
	config, err := configfile.TLS(p.flags.tlsFile)
	if err != nil {
		return nil, err
	}
	if p.flags.restPort != 0 {
		p.log.Warn("--ssl_config_file covers only gRPC, as in TF Serving: REST is plain HTTP")
	}
	return append(options, grpc.Creds(credentials.NewTLS(config))), nil
}

// channelOptions gives the arguments of gRPC's C library their equals in grpc-go.
func channelOptions(arguments string, log *slog.Logger) (options []grpc.ServerOption, err error) {
	alive := keepalive.ServerParameters{MaxConnectionIdle: idleTime, Time: time.Minute} // the pings find a client that has stopped reading
	var pings keepalive.EnforcementPolicy
	milliseconds := func(d *time.Duration) func(int) { return func(n int) { *d = duration(int64(n), time.Millisecond) } }
	option := func(of func(int) grpc.ServerOption) func(int) {
		return func(n int) { options = append(options, of(n)) }
	}
	setters := map[string]func(int){
		"grpc.max_connection_age_ms":                   milliseconds(&alive.MaxConnectionAge),
		"grpc.max_connection_age_grace_ms":             milliseconds(&alive.MaxConnectionAgeGrace),
		"grpc.max_connection_idle_ms":                  milliseconds(&alive.MaxConnectionIdle),
		"grpc.keepalive_time_ms":                       milliseconds(&alive.Time),
		"grpc.keepalive_timeout_ms":                    milliseconds(&alive.Timeout),
		"grpc.http2.min_ping_interval_without_data_ms": milliseconds(&pings.MinTime),
		"grpc.keepalive_permit_without_calls":          func(n int) { pings.PermitWithoutStream = n != 0 },
		"grpc.max_send_message_length":                 option(grpc.MaxSendMsgSize),
		"grpc.max_concurrent_streams":                  option(func(n int) grpc.ServerOption { return grpc.MaxConcurrentStreams(uint32(n)) }),
		"grpc.max_metadata_size":                       option(func(n int) grpc.ServerOption { return grpc.MaxHeaderListSize(uint32(n)) }),
	}
	for argument := range strings.FieldsFuncSeq(arguments, func(r rune) bool { return r == ',' }) {
		key, value, hasValue := strings.Cut(argument, "=")
		n, err := strconv.ParseInt(value, 10, 32)
		switch {
		case !hasValue || setters[key] != nil && err != nil:
			return nil, usageErrorf("--grpc_channel_arguments: want KEY=NUMBER, got %q", argument)
		case key == "grpc.max_receive_message_length":
			log.Warn("a gRPC channel argument has no effect: use --max_request_bytes", "key", key)
		case setters[key] == nil:
			log.Info("a gRPC channel argument has no effect", "key", key)
		case n >= 0: // -1 is no limit
			setters[key](int(n))
		}
	}
	return append(options, grpc.KeepaliveParams(alive), grpc.KeepaliveEnforcementPolicy(pings)), nil
}

func (p *ports) address(port uint16) string {
	return net.JoinHostPort(p.flags.host, strconv.Itoa(int(port)))
}

// restAddress is one that this machine can reach the REST port by.
func (p *ports) restAddress() string {
	if p.flags.host == "" || net.ParseIP(p.flags.host).IsUnspecified() {
		return fmt.Sprint("localhost:", p.flags.restPort)
	}
	return p.address(p.flags.restPort)
}

// open starts to serve. Some scripts wait for its lines in the log, so they start as TF Serving's do.
func (p *ports) open(ctx context.Context) error {
	if p.flags.socket != "" {
		if err := p.openSocket(ctx); err != nil {
			return err
		}
	}
	if p.flags.port != 0 {
		l, err := net.Listen("tcp", p.address(p.flags.port))
		if err != nil {
			return fmt.Errorf("--port: %w", err)
		}
		p.serveGRPC(l, p.address(p.flags.port))
	}
	if p.flags.restPort == 0 {
		return nil
	}
	l, err := net.Listen("tcp", p.address(p.flags.restPort))
	if err != nil {
		return fmt.Errorf("--rest_api_port: %w", err)
	}
	go func() { p.failed <- p.http.Serve(l) }()
	p.log.Info("Exporting HTTP/REST API at:" + p.restAddress())
	return nil
}

func (p *ports) serveGRPC(l net.Listener, where string) {
	go func() { p.failed <- p.grpc.Serve(p.models.GRPCListener(l)) }()
	p.log.Info("Running gRPC ModelServer at " + where)
}

// drain closes the ports, and gives the requests in flight time to finish.
func (p *ports) drain() {
	p.log.Info("draining")
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	context.AfterFunc(ctx, p.grpc.Stop)
	var draining sync.WaitGroup
	draining.Go(p.grpc.GracefulStop)
	if err := errors.Join(p.http.Shutdown(ctx), p.http.Close()); err != nil {
		p.log.Warn("some requests were cut off", "error", err)
	}
	draining.Wait()
}
