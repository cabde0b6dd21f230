package main

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tf"
)

// The defaults suit a slow machine under the race detector.
var (
	clients  = flag.Int("clients", 4, "clients in the load test, each with one request in flight")
	reloads  = flag.Int("reloads", 2, "reloads in the load test")
	pause    = flag.Duration("pause", 0, "time between reloads")
	deadline = flag.Duration("deadline", time.Minute, "the server's deadline in the load test")
)

func modelDir(name string) string { return filepath.Join("..", "..", "testdata", "models", name) }

// rankingRequest repeats the three candidates that Python TensorFlow has scored.
func rankingRequest(t *testing.T, candidates int) (body []byte, scores []float64) {
	data, err := os.ReadFile(filepath.Join("testdata", "ranking.json"))
	require.NoError(t, err)
	var recorded struct {
		Inputs  map[string][]json.RawMessage
		Outputs map[string][]float64
	}
	require.NoError(t, json.Unmarshal(data, &recorded))
	require.Len(t, recorded.Inputs, 150)
	for name, list := range recorded.Inputs {
		recorded.Inputs[name] = slices.Repeat(list, candidates)[:candidates]
	}
	body, err = json.Marshal(map[string]any{"inputs": recorded.Inputs})
	require.NoError(t, err)
	return body, slices.Repeat(recorded.Outputs["score"], candidates)[:candidates]
}

func post(client *http.Client, url string, body []byte) (status int, answer []byte, err error) {
	resp, err := client.Post(url+"/predict", "application/json", bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	defer resp.Body.Close()
	answer, err = io.ReadAll(resp.Body)
	return resp.StatusCode, answer, err
}

func TestLoadWithReloadsGetsPythonsScoresAndNoError(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, shutDown := context.WithCancel(t.Context())
	served := make(chan error)
	go func() {
		served <- serve(ctx, listener, modelDir("ranking"), limits{bodyBytes: 4 << 20, requests: 256, deadline: *deadline})
	}()
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: *clients}, Timeout: time.Minute}
	url := "http://" + listener.Addr().String()
	body, want := rankingRequest(t, 100)
	var version atomic.Int64
	ask := func() {
		status, answer, err := post(client, url, body)
		var got struct {
			Version int64
			Outputs map[string][]float64
		}
		if assert.NoError(t, err) && assert.Equal(t, http.StatusOK, status, "%s", answer) && assert.NoError(t, json.Unmarshal(answer, &got)) {
			assert.InDeltaSlice(t, want, got.Outputs["score"], 1e-5)
			version.CompareAndSwap(got.Version-1, got.Version)
		}
	}
	ask() // returns once the server is up
	require.False(t, t.Failed())

	var done atomic.Bool
	var running sync.WaitGroup
	latencies, start := make([][]time.Duration, *clients), time.Now()
	for i := range latencies {
		running.Go(func() {
			for !done.Load() {
				sent := time.Now()
				ask()
				latencies[i] = append(latencies[i], time.Since(sent))
			}
		})
	}
	for i := range int64(*reloads) {
		time.Sleep(*pause)
		assert.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGHUP))
		assert.Eventually(t, func() bool { return version.Load() == i+2 }, time.Minute, time.Millisecond)
	}
	done.Store(true)
	running.Wait()
	took, all := time.Since(start), slices.Sorted(slices.Values(slices.Concat(latencies...)))
	t.Logf("%d requests of %d bytes and %d reloads in %.1f s: %.0f a second, p50 %v, p99 %v, worst %v", len(all), len(body), *reloads,
		took.Seconds(), float64(len(all))/took.Seconds(), all[len(all)/2], all[len(all)*99/100], all[len(all)-1])

	client.CloseIdleConnections()
	shutDown()
	require.NoError(t, <-served)
	assert.Zero(t, tf.ReadStats())
}

func TestEachFailureHasItsStatus(t *testing.T) {
	holder, err := tf.NewHolder(t.Context(), modelDir("affine"), tf.HolderConfig{})
	require.NoError(t, err)
	defer func() { require.NoError(t, holder.Close()) }()
	usual := limits{bodyBytes: 100, requests: 1, deadline: time.Minute}
	const good = `{"inputs": {"x": [4, 6]}}`
	for _, c := range []struct {
		limits       limits
		body, answer string
		status       int
	}{
		{usual, good, `{"version":1,"outputs":{"y":[4,5]}}`, http.StatusOK},
		{usual, `{"inputs": {"x": []}}`, `"y":[]`, http.StatusOK},
		{usual, `{"inputs": `, "unexpected end", http.StatusBadRequest},
		{usual, `{}`, `input "x" is missing`, http.StatusBadRequest},
		{usual, `{"inputs": {"z": [1]}}`, `unknown input "z"`, http.StatusBadRequest},
		{usual, `{"inputs": {"x": ["a"]}}`, `input "x", of float32[-1]`, http.StatusBadRequest},
		{usual, `{"inputs": {"x": [1, null]}}`, "null is not a value", http.StatusBadRequest},
		{usual, good + strings.Repeat(" ", 100), "too large", http.StatusRequestEntityTooLarge},
		{limits{bodyBytes: 100, requests: 1}, good, "deadline", http.StatusGatewayTimeout},
		{limits{bodyBytes: 100, deadline: time.Minute}, good, "too many", http.StatusServiceUnavailable},
	} {
		recorder := httptest.NewRecorder()
		newHandler(holder, c.limits).ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, "/predict", strings.NewReader(c.body)))
		assert.Equal(t, c.status, recorder.Code, c.body)
		assert.Contains(t, recorder.Body.String(), c.answer)
	}
}
