package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tensorbridge/tensorbridge/internal/standingpu"
)

func TestDoctorListsGPUsOrSaysWhyThereAreNone(t *testing.T) {
	assert.Regexp(t, `GPU skipped +\S|GPU:0`, succeed(t, "", "doctor"))
	cmd := process(t, "", "doctor")
	cmd.Env = append(cmd.Env, standingpu.Env(t))
	assert.Regexp(t, `/device:GPU:1, \d+ MiB\n`, finish(t, cmd).stdout)
}

// The log is the 2.21.0 GPU wheel's, with a driver and without cuSOLVER.
func TestReasonsForSkippingAGPUArePickedFromTheLog(t *testing.T) {
	const missing = "Could not load dynamic library 'libcusolver.so.11'; dlerror: libcusolver.so.11: cannot open shared object file"
	const log = `WARNING: All log messages before absl::InitializeLog() is called are written to STDERR
I0000 00:00:1.954529 27931 dso_loader.cc:133] Successfully opened dynamic library libcufft.so.11
I0000 00:00:1.954894 27931 dso_loader.cc:144] ` + missing + `
W0000 00:00:2.077151 27931 gpu_device.cc:2365] Cannot dlopen some GPU libraries. Please make sure
Skipping registering GPU devices...
`
	assert.Equal(t, []text{missing, "Cannot dlopen some GPU libraries"}, gpuReasonsIn(log+log))
}
