package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	model  = "testdata/model" // written by scripts/make_command_data.py, as is all of testdata
	models = "../../testdata/models/"

	beCommand = "TENSORBRIDGE_TEST_AS_COMMAND"
)

func TestMain(m *testing.M) {
	if os.Getenv(beCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

type result struct {
	code           int
	stdout, stderr string
}

// invoke runs the command in this process, which spares a load of TensorFlow.
func invoke(stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	a := &app{args: append([]string{"-v"}, args...), stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr}
	return result{a.execute(), stdout.String(), stderr.String()}
}

func succeed(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	r := invoke(stdin, args...)
	require.Zero(t, r.code, r.stderr)
	return r.stdout
}

// process returns the command as a user would start it.
func process(t *testing.T, stdin string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), beCommand+"=1", "GORACE=atexit_sleep_ms=0")
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

func finish(t *testing.T, cmd *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	require.NoError(t, cmd.Start())
	_ = cmd.Wait() // the exit code says more
	return result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func tempFile(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestEachFailureHasItsExitCodeAndNamesItsCause(t *testing.T) {
	const affine = models + "affine"
	for _, c := range []struct {
		code              int
		stdin, args, want string
	}{
		{exitUsage, "", "rnu", "Did you mean"},
		{exitUsage, "", "run", "takes one MODEL"},
		{exitUsage, "", "doctor --nope", "tensorbridge doctor --help"},
		{exitUsage, "", "completion csh", "csh"},
		{exitUsage, "", "run " + affine + " --timeout -1s", "negative"},
		{exitUsage, "", "run " + affine + " -o y.csv", ".npz"},
		{exitUsage, "", "run " + affine + " -i testdata/float64.npy --std 255", "only to images"},
		{exitUsage, "", "run " + model + " -s first -i testdata/rgb.png --fit crop", "pass --size"},
		{exitUsage, "", "run " + model + " -s first -i testdata/rgb.png --size 4,6", "HEIGHTxWIDTH"},
		{exitUsage, "", "run " + model + " -s first -i testdata/rgb.png --resize cubic", "bicubic"},
		{exitUsage, "", "run " + model + " -s encoded -i testdata/rgb.png --size 4", "decodes the file itself"},
		{exitUsage, "", "run " + model + " -s lengths --softmax", "one output of scores"},
		{exitUsage, "", "run " + affine + " -i testdata/float64.npy -i x=testdata/float64.npy", "twice"},
		{exitUsage, `{"inputs":[1]}`, "run " + affine + " -i testdata/float64.npy --json -", "both"},
		{exitUsage, "", "run " + model + " -i testdata/ids.pb", "NAME=FILE"},
		{exitBadInput, "", "run nowhere", "nowhere"},
		{exitBadInput, "", "inspect nowhere", "nowhere"},
		{exitBadInput, "", "inspect main.go", "as a GraphDef"},
		{exitBadInput, "", "run " + affine, `"x"`},
		{exitBadInput, "", "run " + affine + " -s nope", "serving_default"},
		{exitBadInput, "", "run " + affine + " --fetch nope", `"y"`},
		{exitBadInput, `{"inputs":[1,]}`, "run " + affine + " --json -", "column 14"},
		{exitBadInput, `{"inputs":[1]}`, "run " + models + "mlp --json -", "float32[-1,64]"},
		{exitBadInput, "", "run " + affine + " -i z=testdata/float64.npy", `unknown input "z"`},
		{exitBadInput, "", "run " + affine + " -i x=main.go", "not .npy"},
		{exitBadInput, "", "run " + affine + " -i x=testdata/rgb.png", "an image fits"},
		{exitBadInput, "", "run " + model + " -i ids=testdata/float64.npy", "does not fit in int64"},
		{exitBadInput, "", "run " + model + " -s single -i testdata/rgb.png -i testdata/rgb.png", "only one image"},
		{exitBadInput, "", "run " + affine + " -i " + affine + "/saved_model.pb", "a SavedModel's file"},
		{exitFailure, "", "inspect " + models + "two_graphs", "--tags"},
		{exitFailure, "", "run testdata", "is not one"},
		{exitFailure, "", "run " + affine + " -o nowhere/y.json", "nowhere"},
	} {
		r := invoke(c.stdin, strings.Fields(c.args)...)
		assert.Equal(t, c.code, r.code, c.args)
		assert.Contains(t, r.stderr, c.want, c.args)
		assert.Empty(t, r.stdout, c.args)
	}
}

func TestHelpVersionAndCompletionGoToStdout(t *testing.T) {
	assert.Contains(t, succeed(t, "", "--help"), "Exit codes")
	assert.Regexp(t, `^tensorbridge version \S+\n$`, succeed(t, "", "--version"))
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		assert.Contains(t, succeed(t, "", "completion", shell), "__complete")
	}
}

func TestDoctorNamesTheLibraryAndItsDevices(t *testing.T) {
	assert.Regexp(t, `(?s)TensorFlow +2\.\d+.*libtensorflow.*CPU:0`, succeed(t, "", "doctor"))
	assert.Regexp(t, `"tensorflow":"2\..*"type":"CPU"`, succeed(t, "", "doctor", "--json"))
}
