package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

// probeFlag marks the doctor that whyGPUsAreSkipped starts.
const probeFlag = "probe"

// whyGPUsAreSkipped returns TensorFlow's reasons. It gives them only in its log,
// and only at a level that is set before it loads, so another process asks.
func whyGPUsAreSkipped(foundGPU bool) ([]text, error) {
	if library, _ := cbridge.Load(); !library.HasCUDA() { // diagnose has loaded it
		if foundGPU {
			return nil, nil
		}
		return []text{"this library is built without CUDA; for a GPU, pip install 'tensorflow[and-cuda]'"}, nil
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	probe := exec.Command(self, "doctor", "--verbose", "--"+probeFlag)
	probe.Env = append(os.Environ(), "TF_CPP_MIN_LOG_LEVEL=0", "TF_CPP_VMODULE=dso_loader=1")
	log, _ := probe.CombinedOutput() // its log is of use even if it fails
	return gpuReasonsIn(string(log)), nil
}

var gpuReason = regexp.MustCompile(`\] ((Could not load dynamic library|Could not find cuda drivers|failed call to cuInit|` +
	`kernel driver does not appear|kernel version .* does not match|CUDA_VISIBLE_DEVICES is set|Ignoring visible gpu device).*|` +
	`Cannot dlopen some GPU libraries)`)

func gpuReasonsIn(log string) (reasons []text) {
	for _, match := range gpuReason.FindAllStringSubmatch(log, -1) {
		if reason := text(match[1]); !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}
