// Command server is a Go service with a model inside. It has a route of its own,
// and answers TF Serving's REST and gRPC clients too.
//
//	go run ./examples/server -model testdata/models/ranking
//	curl -d @examples/server/testdata/ranking.json localhost:8501/best
//	curl -d @examples/server/testdata/ranking.json localhost:8501/v1/models/ranking:predict
//
// Given a folder of numbered versions, it moves to each new one that appears.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"

	"github.com/tensorbridge/tensorbridge/serving"
)

func main() {
	dir := flag.String("model", "", "the ranking model's `folder`")
	httpAddress := flag.String("listen", "127.0.0.1:8501", "the `address` for HTTP")
	grpcAddress := flag.String("grpc", "127.0.0.1:8500", "the `address` for gRPC")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	httpListener, httpErr := net.Listen("tcp", *httpAddress)
	grpcListener, grpcErr := net.Listen("tcp", *grpcAddress)
	err := errors.Join(httpErr, grpcErr)
	if err == nil {
		err = serve(ctx, *dir, httpListener, grpcListener)
	}
	if err != nil {
		slog.Error("cannot serve", "error", err)
		os.Exit(1)
	}
}

// serve returns when ctx has ended and the requests in flight have been answered.
func serve(ctx context.Context, dir string, httpListener, grpcListener net.Listener) error {
	models, err := serving.New(serving.Config{})
	if err != nil {
		return err
	}
	defer models.Close()
	if err := models.SetModels(ctx, serving.Model{Name: "ranking", Dir: dir}); err != nil {
		return err
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(models.Metrics())
	mux := http.NewServeMux()
	mux.Handle("/", models)
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("POST /best", bestHandler(models))
	httpServer := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second, WriteTimeout: time.Minute}

	grpcServer := grpc.NewServer(models.GRPCOptions()...)
	models.RegisterGRPC(grpcServer)
	models.RegisterHealth(grpcServer)

	failed := make(chan error, 2)
	go func() { failed <- httpServer.Serve(httpListener) }()
	go func() { failed <- grpcServer.Serve(models.GRPCListener(grpcListener)) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	grpcServer.GracefulStop()
	return errors.Join(err, httpServer.Shutdown(context.Background())) // the timeouts bound the wait
}
