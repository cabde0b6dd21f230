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

	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/serving/restjson"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	maxBody  = 4 << 20
	deadline = 10 * time.Second
)

var errBadRequest = errors.New("bad request")

// bestHandler takes candidates as a predict request does, and answers with the positions of the best ten.
func bestHandler(models *serving.Server) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), deadline)
		defer cancel()
		order, version, err := rank(ctx, models, r.Body)
		if err != nil {
			fail(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"best": order[:min(10, len(order))], "version": version}) // fails only if the client has left
	}
}

func rank(ctx context.Context, models *serving.Server, body io.Reader) (order []int32, version int64, err error) {
	req, err := restjson.Read(body, maxBody)
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", errBadRequest, err)
	}
	target := serving.Target{Model: "ranking"}
	var in tf.Tensors
	err = models.Use(target, func(m *tf.Model, _ int64) error {
		signature, err := m.Signature("")
		if err != nil {
			return err
		}
		if in, err = req.Tensors(signature.Inputs()); err != nil {
			return fmt.Errorf("%w: %w", errBadRequest, err)
		}
		return nil
	})
	if err != nil {
		return nil, 0, err
	}
	out, version, err := models.Predict(ctx, target, in)
	if err != nil {
		return nil, 0, err
	}
	order, err = tensor.Values[int32](out["order"])
	return order, version, err
}

func fail(w http.ResponseWriter, err error) {
	_, badInput := errors.AsType[*tf.InputError](err)
	status, hasCode := errors.AsType[*tf.StatusError](err)
	switch {
	case badInput, errors.Is(err, errBadRequest), hasCode && status.Code == tf.InvalidArgument:
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled), hasCode && status.Code == tf.Unavailable:
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	default:
		slog.Error("cannot rank", "error", err)
		http.Error(w, "the model failed; see the server's log", http.StatusInternalServerError)
	}
}
