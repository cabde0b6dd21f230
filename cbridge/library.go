package cbridge

/*
#cgo linux LDFLAGS: -ldl
#include <dlfcn.h>
#include "shim.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/mod/semver"
)

// MinVersion is the oldest TensorFlow that is tested.
const MinVersion = "2.15.0"

const installAdvice = "To install it, run `tensorbridge install`, or in your Go module " +
	"`go run -mod=mod github.com/tensorbridge/tensorbridge/cmd/tensorbridge install`, " +
	"or `pip install tensorflow-cpu`; to use a copy elsewhere, set " + libraryVariable + " to its file or folder"

// Library describes the libtensorflow in use.
type Library struct {
	Path    string // the file that was really loaded
	Source  string // how it was found
	Version string
	Shared  bool // other code in the process had loaded it already

	handle unsafe.Pointer
}

var (
	loading sync.Mutex
	loaded  atomic.Pointer[Library]
	binding = C.int(C.RTLD_NOW) // guarded by loading
)

// BindLazily has a later Load leave TensorFlow's own symbols to be bound as they
// are used. Start-up is a fifth shorter, but a broken install then ends the
// process in the middle of a call, so this suits only a short-lived program.
func BindLazily() {
	loading.Lock()
	defer loading.Unlock()
	binding = C.RTLD_LAZY
}

// Load opens libtensorflow, once. A failure is not remembered, so a program can
// install the library and try again. It tries, in order:
//
//   - a copy that is already in the process;
//   - the file or folder in TENSORBRIDGE_LIB, and nothing else if that is set;
//   - the active virtual environment, then the active conda environment;
//   - the per-user install, $XDG_DATA_HOME/tensorbridge/tensorflow;
//   - the dynamic loader's path and the usual prefixes;
//   - the tensorflow package in the usual site-packages folders.
//
// It never looks in the current folder.
func Load() (Library, error) {
	if library := loaded.Load(); library != nil {
		return *library, nil
	}
	loading.Lock()
	defer loading.Unlock()
	if library := loaded.Load(); library != nil {
		return *library, nil
	}
	library, err := find()
	if err != nil {
		return Library{}, err
	}
	loaded.Store(&library)
	return library, nil
}

func find() (Library, error) {
	const logLevel = "TF_CPP_MIN_LOG_LEVEL"
	if _, set := os.LookupEnv(logLevel); !set {
		if err := os.Setenv(logLevel, "1"); err != nil {
			return Library{}, fmt.Errorf("quiet TensorFlow's log: %w", err)
		}
	}
	// The empty name stands for the program and all that it links.
	for _, name := range append([]string{""}, libraryNames...) {
		if handle, err := open(name, true); err == nil {
			return bind(handle, Library{Source: "already in the process", Shared: true})
		}
	}
	var report strings.Builder
	for _, p := range searchPlaces(os.Getenv) {
		failures := make([]string, 0, 1)
		for _, file := range p.files() {
			handle, err := open(file, false)
			if err == nil {
				return bind(handle, Library{Source: p.source})
			}
			failures = append(failures, err.Error())
		}
		if len(failures) == 0 {
			failures = append(failures, "no library in "+strings.Join(p.paths, ", "))
		}
		fmt.Fprintf(&report, "\n  %s: %s", p.source, strings.Join(failures, "; "))
	}
	return Library{}, fmt.Errorf("cannot find the TensorFlow library. Tried:%s\n%s", &report, installAdvice)
}

// open returns a handle that has TensorFlow's session API.
func open(file string, onlyIfLoaded bool) (unsafe.Pointer, error) {
	handle, err := dlopen(file, onlyIfLoaded)
	if err == nil && C.tb_version(handle) == nil {
		return nil, fmt.Errorf("%s does not hold TensorFlow's C API", file)
	}
	return handle, err
}

func dlopen(file string, onlyIfLoaded bool) (unsafe.Pointer, error) {
	var texts cStrings
	defer texts.free()
	var path, reason *C.char
	if file != "" {
		path = texts.add(file)
	}
	flags := binding | C.RTLD_LOCAL
	if onlyIfLoaded {
		flags |= C.RTLD_NOLOAD
	}
	handle := C.tb_open(path, flags, &reason)
	if handle == nil {
		defer C.free(unsafe.Pointer(reason))
		return nil, errors.New(C.GoString(reason))
	}
	return handle, nil
}

// bind ends the search even when it fails, because a second TensorFlow cannot
// be loaded beside the first.
func bind(handle unsafe.Pointer, library Library) (Library, error) {
	var texts cStrings
	defer texts.free()
	library.handle = handle
	library.Version = C.GoString(C.tb_version(handle))
	library.Path = C.GoString(C.tb_file_of(handle, texts.add("TF_Version")))
	if resolved, err := filepath.EvalSymlinks(library.Path); err == nil {
		library.Path = resolved
	}
	if Older(library.Version, MinVersion) {
		return Library{}, fmt.Errorf("%s is TensorFlow %s, and tensorbridge needs %s or later (found through: %s). %s",
			library.Path, library.Version, MinVersion, library.Source, installAdvice)
	}
	library.preloadCUSolver()
	if missing := C.tb_bind(handle); missing != nil {
		return Library{}, fmt.Errorf("%s (TensorFlow %s) lacks %s. %s",
			library.Path, library.Version, C.GoString(missing), installAdvice)
	}
	return library, nil
}

// MayUseOneDNN is false if TensorFlow says that oneDNN is off. It decides once, by
// the processor and TF_ENABLE_ONEDNN_OPTS, and only its C++ API tells.
func (l Library) MayUseOneDNN() bool { return l.ask("_ZN10tensorflow12IsMKLEnabledEv") != 0 }

// ask returns 0 or 1 from a C++ function that returns a bool, or -1 if the library lacks it.
func (l Library) ask(symbol string) int {
	var texts cStrings
	defer texts.free()
	return int(C.tb_ask(l.handle, texts.add(symbol)))
}

// Older reports whether TensorFlow version a is of an earlier release than b.
// A version that cannot be read is older than any other.
func Older(a, b string) bool {
	return semver.Compare(semver.MajorMinor("v"+a), semver.MajorMinor("v"+b)) < 0
}

// LoadOps registers the ops and kernels in a shared library, for the life of the process.
func LoadOps(path string) error {
	var texts cStrings
	defer texts.free()
	return withStatus(func(status *C.TF_Status) {
		if library := C.tb_TF_LoadLibrary(texts.add(path), status); library != nil {
			C.tb_TF_DeleteLibraryHandle(library)
		}
	})
}
