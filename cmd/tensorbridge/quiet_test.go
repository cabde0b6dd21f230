package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTensorFlowsLogShowsOnlyOnFailure(t *testing.T) {
	chatty := func(request string, flags ...string) result {
		return finish(t, process(t, request, append([]string{"run", model, "-s", "chatty", "--json", "-"}, flags...)...))
	}
	assert.Equal(t, result{0, `{"outputs":1.0}` + "\n", ""}, chatty(`{"inputs":1}`))
	assert.Contains(t, chatty(`{"inputs":1}`, "--verbose").stderr, "a line from the model")

	failed := chatty(`{"inputs":-1}`)
	assert.Equal(t, exitFailure, failed.code)
	assert.Contains(t, failed.stderr, `a line from the model\x1b[2J\u009b`)
	assert.Regexp(t, "\ntensorbridge: .*x must be positive", failed.stderr)

	slip := chatty(`{"inputs":"one"}`)
	assert.Equal(t, exitBadInput, slip.code)
	assert.Regexp(t, `^tensorbridge: .*"one".*\n$`, slip.stderr)
}

func TestAnAbortShowsTensorFlowsLastWords(t *testing.T) {
	r := finish(t, process(t, "", "run", model, "-s", "abort"))
	assert.Contains(t, []int{exitFailure, exitSignal + int(syscall.SIGABRT)}, r.code)
	assert.Contains(t, r.stderr, "last words")
}

func TestTimeoutEndsAnEndlessCallAndWritesNoFile(t *testing.T) {
	output := filepath.Join(t.TempDir(), "y.json")
	r := finish(t, process(t, `{"inputs":9223372036854775807}`,
		"run", models+"stateful", "-s", "count", "--json", "-", "--timeout", "50ms", "-o", output))
	assert.Equal(t, exitTimeout, r.code)
	assert.Contains(t, r.stderr, "longer than 50ms")
	assert.NoFileExists(t, output)
}

func TestOnlyModelsAndGraphsNeedTensorFlow(t *testing.T) {
	for args, want := range map[string]int{
		"doctor": exitNoTensorFlow, "inspect testdata/graph.pb": exitNoTensorFlow, "inspect testdata/map.pb": 0,
	} {
		cmd := process(t, "", strings.Fields(args)...)
		cmd.Env = append(cmd.Env, "TENSORBRIDGE_LIB="+t.TempDir())
		assert.Equal(t, want, finish(t, cmd).code, args)
	}
}

func TestEndingTheCommandEndsItsChild(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
		cmd := process(t, "", "run", model, "--json", "-")
		stdin, request, err := os.Pipe()
		require.NoError(t, err)
		defer request.Close()
		response, stdout, err := os.Pipe()
		require.NoError(t, err)
		defer response.Close()
		cmd.Stdin, cmd.Stdout = stdin, stdout
		require.NoError(t, cmd.Start())
		require.NoError(t, stdin.Close())
		require.NoError(t, stdout.Close())

		// More than a pipe holds, so the child is reading by the time this returns.
		_, err = request.WriteString(strings.Repeat(" ", 1<<21))
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Signal(signal))
		require.Error(t, cmd.Wait())
		assert.Equal(t, code, cmd.ProcessState.ExitCode())
		_, err = io.ReadAll(response) // returns once no process holds the other end
		require.NoError(t, err)
	}
}

func TestAnEndlessLogKeepsItsEndInBoundedMemory(t *testing.T) {
	var held tail
	for range 10 * tailBytes / 1000 {
		_, _ = held.Write(make([]byte, 1000))
	}
	_, _ = held.Write([]byte("end"))
	assert.LessOrEqual(t, len(held.text), 2*tailBytes)
	assert.True(t, strings.HasSuffix(string(held.text), "end"))
}
