//go:build unix

package tensormap_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

func mapFlat(path string) (*tensormap.Map, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() // the mapping outlives it
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// Writable and private, because a View may write to any tensor.
	data, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	m, err := tensormap.AdoptFlat(data, func() { _ = syscall.Munmap(data) })
	if err != nil {
		return nil, errors.Join(err, syscall.Munmap(data)) // still ours
	}
	return m, nil
}

// A mapped file is read only as its tensors are used. It must not change until
// the release has run: a write can alter the tensors, and truncation ends the
// process with SIGBUS. Replace it by renaming a new file over it.
func ExampleAdoptFlat() {
	file, err := os.CreateTemp("", "flat")
	if err != nil {
		log.Fatal(err)
	}
	defer os.Remove(file.Name())
	saved := tensormap.New()
	err = errors.Join(saved.Set("ids", tensor.Vector([]int32{1, 2})), tensormap.WriteFlat(file, saved), file.Close())
	if err != nil {
		log.Fatal(err)
	}

	m, err := mapFlat(file.Name())
	if err != nil {
		log.Fatal(err)
	}
	defer m.Close() // unmaps the file
	ids, _ := m.Get("ids")
	fmt.Println(tensor.Values[int32](ids))
	// Output: [1 2] <nil>
}
