package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/tensorbridge/tensorbridge/tf"
)

type limits struct {
	bodyBytes int64
	requests  int
	deadline  time.Duration
}

// Each input and output is a flat list of its elements, in row-major order.
type (
	request struct {
		Inputs map[string]json.RawMessage `json:"inputs"`
	}
	response struct {
		Version int            `json:"version"`
		Outputs map[string]any `json:"outputs"`
	}
)

var errBadRequest = errors.New("bad request")

func newHandler(holder *tf.Holder, l limits) http.Handler {
	// The cap is here, rather than in tf.WithMaxCalls, so that it also bounds the
	// memory that bodies take.
	inProgress := make(chan struct{}, l.requests)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /predict", func(w http.ResponseWriter, r *http.Request) {
		select {
		case inProgress <- struct{}{}:
			defer func() { <-inProgress }()
		default:
			fail(w, tf.ErrOverloaded)
			return
		}
		answer, err := predict(r.Context(), holder, http.MaxBytesReader(w, r.Body, l.bodyBytes), l.deadline)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(answer) // fails only if the client has left
	})
	mux.HandleFunc("GET /stats", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(tf.ReadStats())
	})
	return mux
}

func predict(ctx context.Context, holder *tf.Holder, body io.Reader, deadline time.Duration) ([]byte, error) {
	var req request
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &req)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	var resp response
	// One Use covers decoding and calling, so both see the same version's inputs.
	err = holder.Use(func(model *tf.Model, version tf.Version) error {
		signature, err := model.Signature("")
		if err != nil {
			return err
		}
		in, err := decodeInputs(req.Inputs, signature.Inputs())
		if err != nil {
			return fmt.Errorf("%w: %w", errBadRequest, err)
		}
		ctx, cancel := context.WithTimeout(ctx, deadline)
		defer cancel()
		out, err := signature.Call(ctx, in)
		if err != nil {
			return err
		}
		resp.Version = version.Number
		resp.Outputs, err = encodeOutputs(out)
		return err
	})
	if err != nil {
		return nil, err
	}
	return json.Marshal(resp)
}

func fail(w http.ResponseWriter, err error) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, badInput := errors.AsType[*tf.InputError](err)
	status, refused := errors.AsType[*tf.StatusError](err)
	switch {
	case tooLarge:
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
	case badInput, errors.Is(err, errBadRequest), refused && status.Code == tf.InvalidArgument:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, err.Error(), http.StatusGatewayTimeout)
	case errors.Is(err, tf.ErrOverloaded), errors.Is(err, tf.ErrClosed), errors.Is(err, context.Canceled):
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		slog.Error("predict", "error", err)
		http.Error(w, "the model failed; see the server's log", http.StatusInternalServerError)
	}
}
