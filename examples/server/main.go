// Command server puts a SavedModel behind HTTP, with a body limit, deadlines, a
// cap on requests in progress, and reloads that fail no request.
//
//	go run ./examples/server -model testdata/models/ranking
//	curl -d @examples/server/testdata/ranking.json localhost:8501/predict
//
// SIGHUP loads the model's folder again. To deploy a new version, make -model a
// symbolic link, point it at the new folder, and send the signal.
package main

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tensorbridge/tensorbridge/tf"
)

func main() {
	dir := flag.String("model", "", "the SavedModel's `folder`")
	address := flag.String("listen", "127.0.0.1:8501", "the `address` to listen on")
	var l limits
	flag.Int64Var(&l.bodyBytes, "max-body", 4<<20, "the largest request, in `bytes`")
	flag.IntVar(&l.requests, "max-requests", 256, "requests in progress, beyond which the answer is 503")
	flag.DurationVar(&l.deadline, "deadline", time.Second, "the time allowed for each call of the model")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", *address)
	if err == nil {
		err = serve(ctx, listener, *dir, l)
	}
	if err != nil {
		slog.Error("cannot serve", "error", err)
		os.Exit(1)
	}
}

// serve returns when ctx has ended and the requests in progress have been answered.
func serve(ctx context.Context, listener net.Listener, dir string, l limits) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	holder, err := tf.NewHolder(ctx, dir, tf.HolderConfig{})
	if err != nil {
		return err
	}
	defer holder.Close()

	const patience = 30 * time.Second // with a slow client
	server := &http.Server{Handler: newHandler(holder, l), ReadTimeout: patience, WriteTimeout: 2*patience + l.deadline}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("serving", "model", dir, "address", listener.Addr(), "pid", os.Getpid())
	for {
		select {
		case <-hangups:
			if err := holder.Reload(ctx, dir); err != nil {
				slog.Error("the old version goes on serving", "error", err)
			} else {
				slog.Info("reloaded", "model", dir)
			}
		case err := <-failed:
			return err
		case <-ctx.Done():
			return server.Shutdown(context.Background()) // the timeouts bound the wait
		}
	}
}
