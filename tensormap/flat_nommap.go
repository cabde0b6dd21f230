//go:build !linux && !darwin

package tensormap

import "os"

func mapFile(path string) (data []byte, unmap func(), err error) {
	data, err = os.ReadFile(path)
	return data, func() {}, err
}
