package errs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var needsChannelsLast = regexp.MustCompile(`only support(s|s the|ed for) ND?HWC`)

const turnOnOneDNN = "on a CPU, only oneDNN has channels-first kernels, for float32: start the process with TF_ENABLE_ONEDNN_OPTS=1"

// Advise adds the cure to a failure that TensorFlow reports without it.
func Advise(err error) error {
	status, ok := errors.AsType[*Status](err)
	if ok && needsChannelsLast.MatchString(status.Message) && !strings.Contains(err.Error(), turnOnOneDNN) {
		return fmt.Errorf("%w\n%s", err, turnOnOneDNN)
	}
	return err
}
