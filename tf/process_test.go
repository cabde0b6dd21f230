package tf_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const childMarker = "TENSORBRIDGE_TEST_CHILD"

// emulator is the command that scripts/test-arm64.sh runs this binary with, or empty.
var emulator = os.Getenv("TENSORBRIDGE_TEST_EMULATOR")

// inOwnProcess runs the test again in a child, where TensorFlow has not started
// yet, and returns true only there.
func inOwnProcess(t *testing.T, env ...string) bool {
	t.Helper()
	_, isChild := outputOfOwnProcess(t, env...)
	return isChild
}

// outputOfOwnProcess is inOwnProcess, and gives the parent what the child printed.
func outputOfOwnProcess(t *testing.T, env ...string) (_ string, isChild bool) {
	t.Helper()
	if os.Getenv(childMarker) != "" {
		return "", true
	}
	self, err := os.Executable()
	require.NoError(t, err)
	args := append(strings.Fields(emulator), self, "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	child := exec.Command(args[0], args[1:]...)
	child.Env = append(append(os.Environ(), childMarker+"=1", "GORACE=atexit_sleep_ms=0"), env...)
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS: "+t.Name())
	t.Logf("%s", output)
	return string(output), false
}
