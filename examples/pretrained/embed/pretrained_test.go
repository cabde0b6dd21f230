//go:build pretrained

package main

import (
	"bytes"
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/tensorbridge/tensorbridge/examples/pretrained/internal/expected"
)

func TestMiniLMGivesTheAnswersOfTransformers(t *testing.T) {
	var want struct {
		Tokens     expected.Tokens
		Texts      []string
		Embeddings [][]float64
	}
	e, err := newEmbedder(expected.Read(t, "minilm", &want))
	require.NoError(t, err)
	defer e.close()
	t.Log(e.model.Optimizations())
	want.Tokens.Check(t, e.tokens)

	body, err := json.Marshal(map[string]any{"texts": want.Texts})
	require.NoError(t, err)
	// So many at once that texts of different lengths share runs.
	replies := make([]*httptest.ResponseRecorder, 16)
	var clients sync.WaitGroup
	for i := range replies {
		replies[i] = httptest.NewRecorder()
		clients.Go(func() { e.ServeHTTP(replies[i], httptest.NewRequest(http.MethodPost, "/embed", bytes.NewReader(body))) })
	}
	clients.Wait()

	largest := 0.0
	for _, reply := range replies {
		var got struct{ Embeddings [][]float64 }
		require.NoError(t, json.Unmarshal(reply.Body.Bytes(), &got), reply.Body.String())
		require.Len(t, got.Embeddings, len(want.Texts))
		for i, vector := range got.Embeddings {
			largest = max(largest, floats.Distance(want.Embeddings[i], vector, math.Inf(1)))
		}
	}
	t.Logf("largest difference: %.2g", largest)
	assert.Less(t, largest, 1e-5)
}
