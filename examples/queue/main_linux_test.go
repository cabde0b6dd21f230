package main

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const runMain = "QUEUE_EXAMPLE_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestProducerProcessFeedsTheModel(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Dir, cmd.Env, cmd.Stderr = "../..", append(os.Environ(), runMain+"=1"), os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	// The model computes x/2 + 2.
	assert.Equal(t, `shard-0: 100000 results, starting [2 2.5 3]
shard-1: 100000 results, starting [50002 50002.5 50003]
shard-2: 100000 results, starting [100002 100002.5 100003]
shard-3: 100000 results, starting [150002 150002.5 150003]
shard-4: 100000 results, starting [200002 200002.5 200003]
`, string(out))
}
