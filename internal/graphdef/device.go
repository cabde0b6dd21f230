package graphdef

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Host names the device whose memory Go can read.
const Host = "/device:CPU:0"

// Device holds the parts of a device's name. Those that the name leaves open are empty.
type Device struct{ Job, Replica, Task, Type, Number string }

var devicePart = regexp.MustCompile(`^(?:job:([a-zA-Z]\w*|\*)|replica:(\d{1,9}|\*)|task:(\d{1,9}|\*)|` +
	`device:([a-zA-Z]\w*|\*)(?::(\d{1,9}|\*))?|(cpu|gpu|CPU|GPU):(\d{1,9}|\*))?$`)

func (d *Device) parts() [5]*string {
	return [5]*string{&d.Job, &d.Replica, &d.Task, &d.Type, &d.Number}
}

// ParseDevice reads a name such as "/job:ps/task:0", "/device:GPU:0" or "/gpu:0".
func ParseDevice(name string) (d Device, err error) {
	for i, part := range strings.Split(name, "/") {
		match := devicePart.FindStringSubmatch(part)
		if match == nil || (i == 0 && part != "") {
			return d, fmt.Errorf(`%q is not a device's name, such as "/device:GPU:0" or "/job:ps/task:0"`, name)
		}
		match[4], match[5] = strings.ToUpper(match[4]+match[6]), match[5]+match[7]
		for j, field := range d.parts() {
			*field = cmp.Or(strings.TrimPrefix(match[j+1], "*"), *field)
		}
	}
	return d, nil
}

func (d Device) String() string {
	name := ""
	for i, label := range []string{"/job:", "/replica:", "/task:"} {
		if part := *d.parts()[i]; part != "" {
			name += label + part
		}
	}
	if d.Type == "" {
		return name
	}
	return name + "/device:" + d.Type + ":" + cmp.Or(d.Number, "*")
}

// LocalDevice returns a device's name as "/device:GPU:0", without its job and
// task. It also takes "GPU:0". A name that it cannot read comes back as it is.
func LocalDevice(name string) string {
	d, err := ParseDevice("/" + strings.TrimPrefix(name, "/"))
	if err != nil {
		if d, err = ParseDevice("/device:" + strings.TrimPrefix(name, "/")); err != nil {
			return name
		}
	}
	return "/device:" + d.Type + ":" + d.Number
}

// AllowsDevice reports whether a node that asks for a device could be on the placed one.
func AllowsDevice(asked, placed string) bool {
	want, err := ParseDevice(asked)
	have, _ := ParseDevice(placed) // TensorFlow wrote it
	for i, field := range want.parts() {
		if *field != "" && !strings.EqualFold(*field, *have.parts()[i]) {
			return false
		}
	}
	return err == nil
}
