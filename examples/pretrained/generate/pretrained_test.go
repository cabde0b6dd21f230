//go:build pretrained

package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/examples/pretrained/internal/expected"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestDistilGPT2GivesTheAnswersOfTransformers(t *testing.T) {
	var want struct {
		Tokens expected.Tokens
		Runs   []struct {
			Prompt, Text string
			Settings     settings
		}
	}
	g, err := newGenerator(expected.Read(t, "distilgpt2", &want))
	require.NoError(t, err)
	defer g.close()
	want.Tokens.Check(t, g.tokenizer.Encode)

	require.NotEmpty(t, want.Runs)
	before := tf.ReadStats()
	for _, run := range want.Runs {
		var got strings.Builder
		require.NoError(t, g.generate(t.Context(), &got, run.Prompt, run.Settings))
		// A run can end inside a character, which Python then replaces.
		assert.Equal(t, strings.ReplaceAll(run.Text, "\ufffd", ""), strings.ToValidUTF8(got.String(), ""))
		t.Logf("%q: %q", run.Prompt, &got)
	}
	assert.Equal(t, before, tf.ReadStats(), "each cache is freed")

	prompt := strings.Repeat(" word", maxTokens-2)
	assert.NoError(t, g.generate(t.Context(), io.Discard, prompt, settings{Tokens: 2, Top: 1 << 40}))
	assert.ErrorContains(t, g.generate(t.Context(), io.Discard, prompt, settings{Tokens: 3, Top: 1}), "more than the model's 1024")
}
