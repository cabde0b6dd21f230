// Embed serves sentence embeddings from all-MiniLM-L6-v2 over HTTP.
//
//	python export_minilm.py models/minilm
//	go run ./embed -model models/minilm
//	curl -d '{"texts": ["A cat sits outside."]}' localhost:8080/embed
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	maxBodyBytes = 1 << 20
	maxTexts     = 256

	// The tokenizer's time grows with the square of a text's length. This is
	// about three times as much English as the model reads.
	maxTextBytes = 4 << 10
)

func main() {
	dir := flag.String("model", "models/minilm", "the `folder` that export_minilm.py wrote")
	address := flag.String("listen", "127.0.0.1:8080", "the `address` to serve on")
	flag.Parse()
	if err := serve(*dir, *address); err != nil {
		log.Fatal(err)
	}
}

// serve returns after a signal, once the requests in flight have been answered.
func serve(dir, address string) error {
	e, err := newEmbedder(dir)
	if err != nil {
		return err
	}
	defer e.close()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log.Printf("serving http://%s/embed", listener.Addr())

	mux := http.NewServeMux()
	mux.Handle("POST /embed", e)
	server := &http.Server{Handler: mux, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		stop() // so that a second signal ends the wait
		return server.Shutdown(context.Background())
	}
}

func (e *embedder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	texts, err := readTexts(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), time.Minute)
	defer cancel()
	vectors, err := e.embed(ctx, texts)
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"embeddings": vectors}) // the client has gone
	case errors.Is(err, tf.ErrOverloaded) || ctx.Err() != nil:
		http.Error(w, "too busy: try again later", http.StatusServiceUnavailable)
	default:
		log.Print(err)
		http.Error(w, "the model failed", http.StatusInternalServerError)
	}
}

func readTexts(body io.Reader) ([]string, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return nil, fmt.Errorf("read a body of up to %d bytes: %w", maxBodyBytes, err)
	}
	var request struct{ Texts []string }
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, fmt.Errorf(`the body must be {"texts": ["..."]}, in UTF-8 with no byte order mark: %w`, err)
	}
	if n := len(request.Texts); n == 0 || n > maxTexts {
		return nil, fmt.Errorf(`"texts" must hold 1 to %d strings, not %d`, maxTexts, n)
	}
	for i, text := range request.Texts {
		if len(text) > maxTextBytes {
			return nil, fmt.Errorf("text %d has %d bytes, and the limit is %d: split it into passages", i, len(text), maxTextBytes)
		}
	}
	return request.Texts, nil
}
