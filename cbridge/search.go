package cbridge

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

const libraryVariable = "TENSORBRIDGE_LIB"

var libraryNames = namesOn(runtime.GOOS)

// namesOn lists the wheel's name for the library, then the C package's.
func namesOn(goos string) []string {
	if goos == "darwin" {
		return []string{"libtensorflow_cc.2.dylib", "libtensorflow.2.dylib", "libtensorflow.dylib"}
	}
	return []string{"libtensorflow_cc.so.2", "libtensorflow.so.2", "libtensorflow.so"}
}

// place is one step of the search.
type place struct {
	source   string
	paths    []string // files or folders
	packages bool     // the paths are Python prefixes or site-packages folders
	byName   bool     // after the paths, ask the dynamic loader
}

// UserDir returns the folder of the per-user install, or "" if the environment names no home.
func UserDir(getenv func(string) string) string {
	if data := getenv("XDG_DATA_HOME"); filepath.IsAbs(data) {
		return filepath.Join(data, "tensorbridge")
	}
	if home := getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Join(home, ".local", "share", "tensorbridge")
	}
	return ""
}

// searchPlaces returns the search order for an environment.
func searchPlaces(getenv func(string) string) []place {
	if chosen := getenv(libraryVariable); chosen != "" {
		if path, err := filepath.Abs(chosen); err == nil {
			chosen = path
		}
		return []place{{source: libraryVariable, paths: []string{chosen}}}
	}
	under := func(variable string, path ...string) string {
		if getenv(variable) == "" {
			return ""
		}
		return filepath.Join(getenv(variable), filepath.Join(path...))
	}
	loaderPath := filepath.SplitList(getenv("LD_LIBRARY_PATH"))
	if runtime.GOOS == "darwin" {
		loaderPath = filepath.SplitList(getenv("DYLD_LIBRARY_PATH"))
	}
	pythons := filepath.SplitList(getenv("PYTHONPATH"))
	for _, bin := range filepath.SplitList(getenv("PATH")) {
		if base := filepath.Base(bin); base == "bin" || base == "shims" {
			pythons = append(pythons, filepath.Join(bin, ".."))
		}
	}
	places := []place{
		// The user chose these for this shell, so a CPU library that was installed once must not hide their GPU wheel.
		{source: "the virtual environment", paths: []string{getenv("VIRTUAL_ENV")}, packages: true},
		{source: "the conda environment", paths: []string{under("CONDA_PREFIX", "lib")}},
		{source: "pip's package in the conda environment", paths: []string{getenv("CONDA_PREFIX")}, packages: true},
		{source: "the per-user install", paths: []string{filepath.Join(UserDir(getenv), "tensorflow")}},
		{
			source: "the system's libraries",
			paths:  slices.Concat(loaderPath, []string{"/usr/local/lib", "/usr/lib", "/usr/lib64", "/opt/homebrew/lib"}),
			// Given a bare name, macOS looks in the current folder, and so does
			// Linux when its path has an empty or relative entry.
			byName: runtime.GOOS == "linux" && !slices.ContainsFunc(loaderPath, isRelative),
		},
		{source: "pip's tensorflow package", paths: append(pythons, under("HOME", ".local"), "/usr/local", "/usr"), packages: true},
	}
	for i := range places {
		places[i].paths = distinct(slices.DeleteFunc(places[i].paths, isRelative))
	}
	return slices.DeleteFunc(places, func(p place) bool { return len(p.paths) == 0 })
}

// files returns what to hand to dlopen. Links are resolved, because the library
// finds its dependencies relative to its real folder.
func (p place) files() []string {
	var files []string
	for _, path := range p.paths {
		for _, file := range p.candidates(path) {
			if resolved, err := filepath.EvalSymlinks(file); err == nil {
				files = append(files, resolved)
			}
		}
	}
	if p.byName {
		files = append(files, libraryNames...)
	}
	return distinct(files)
}

var packagePatterns = []string{
	"tensorflow",
	"lib*/python3*/*-packages/tensorflow",
	"versions/*/lib/python3*/site-packages/tensorflow", // pyenv
}

func (p place) candidates(path string) []string {
	if info, err := os.Stat(path); err == nil && !info.IsDir() && !p.packages {
		return []string{path}
	}
	folders := []string{".", "lib"}
	if p.packages {
		folders = nil
		for _, pattern := range packagePatterns {
			matches, _ := fs.Glob(os.DirFS(path), pattern) // only a bad pattern fails
			folders = append(folders, matches...)
		}
	}
	var files []string
	for _, folder := range folders {
		for _, name := range libraryNames {
			files = append(files, filepath.Join(path, folder, name))
		}
	}
	return files
}

func isRelative(path string) bool { return !filepath.IsAbs(path) }

func distinct(list []string) []string {
	var kept []string
	for _, s := range list {
		if !slices.Contains(kept, s) {
			kept = append(kept, s)
		}
	}
	return kept
}
