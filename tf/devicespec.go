package tf

import (
	"fmt"
	"regexp"
	"strings"
)

// deviceSpec holds the parts of a device's name: job, replica, task, type and
// number. Those that the name leaves open are empty.
type deviceSpec [5]string

var devicePart = regexp.MustCompile(`^(?:job:([a-zA-Z]\w*|\*)|replica:(\d{1,9}|\*)|task:(\d{1,9}|\*)|` +
	`device:([a-zA-Z]\w*|\*)(?::(\d{1,9}|\*))?|(cpu|gpu|CPU|GPU):(\d{1,9}|\*))?$`)

func parseDevice(name string) (spec deviceSpec, err error) {
	for i, part := range strings.Split(name, "/") {
		match := devicePart.FindStringSubmatch(part)
		if match == nil || (i == 0 && part != "") {
			return spec, fmt.Errorf(`%q is not a device's name, such as "/device:GPU:0" or "/job:ps/task:0"`, name)
		}
		match[4], match[5] = match[4]+strings.ToUpper(match[6]), match[5]+match[7] // the old form, "/gpu:0"
		for j := range spec {
			if value := match[j+1]; value != "" && value != "*" {
				spec[j] = value
			}
		}
	}
	return spec, nil
}

// allowsDevice reports whether an operation that asks for a device could be on the placed one.
func allowsDevice(asked, placed string) bool {
	want, err := parseDevice(asked)
	have, _ := parseDevice(placed) // TensorFlow wrote it
	for i := range want {
		if want[i] != "" && !strings.EqualFold(want[i], have[i]) {
			return false
		}
	}
	return err == nil
}
