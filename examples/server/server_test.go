package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestBothRoutesGivePythonsAnswer(t *testing.T) {
	request, err := os.ReadFile("testdata/ranking.json") // it holds Python's outputs too
	require.NoError(t, err)
	var want, got struct {
		Outputs struct{ Score, Order []float64 }
		Best    []float64
	}
	require.NoError(t, json.Unmarshal(request, &want))

	var listeners [2]net.Listener
	for i := range listeners {
		listeners[i], err = net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
	}
	ctx, shutDown := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- serve(ctx, "../../testdata/models/ranking", listeners[0], listeners[1]) }()
	post := func(path, body string, wantStatus int) []byte {
		resp, err := http.Post("http://"+listeners[0].Addr().String()+path, "application/json", strings.NewReader(body))
		require.NoError(t, err)
		defer resp.Body.Close()
		answer, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		require.Equal(t, wantStatus, resp.StatusCode, "%s", answer)
		return answer
	}

	require.NoError(t, json.Unmarshal(post("/best", string(request), http.StatusOK), &got))
	require.NoError(t, json.Unmarshal(post("/v1/models/ranking:predict", string(request), http.StatusOK), &got))
	assert.Equal(t, want.Outputs.Order, got.Best)
	assert.InDeltaSlice(t, want.Outputs.Score, got.Outputs.Score, 1e-5)
	assert.Contains(t, string(post("/best", `{"inputs": {}}`, http.StatusBadRequest)), "is missing")

	shutDown()
	require.NoError(t, <-served)
	assert.Zero(t, tf.ReadStats())
}
