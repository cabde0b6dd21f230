package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/tensorbridge/tensorbridge/tf"
)

// resultsMarker ends the part of docs/performance.md that is not generated.
const resultsMarker = "<!-- scripts/bench.sh -write replaces everything below. -->\n"

// manualGroups returns the tables of docs/performance.md: the rows that help someone
// to choose or to tune, under names that need no knowledge of the test models.
func manualGroups() []group {
	all := map[string]row{}
	for _, g := range groups() {
		for _, r := range g.rows {
			all[g.key+"/"+r.name] = r
		}
	}
	as := func(label, name string) row {
		r := all[name]
		r.name = label
		return r
	}
	const mapCall, stream = "codec/a call with a map in and out, ", "queue/one of a stream, "
	return []group{
		{"calls", "Calls of small graphs", []row{
			as("4 floats in and out", "calls/affine [4]"),
			as("The same, with a deadline", "deadline/affine [4]"),
			as("A small dense network", "calls/mlp [1,64]"),
			as("A small LSTM", "other/lstm [1,20,8]"),
			as("Heavy branches, side by side", "calls/towers [100000]"),
			as("100 inputs", "calls/wide, 100 inputs of [1]"),
			as("1,000 outputs", "other/outputs1000 [8]"),
			as("10,000 strings in", "calls/text, 10,000 strings"),
			as("32 images in", "calls/pool [32,224,224,3]"),
			as("The same, not aligned", "other/pool [32,224,224,3], unaligned"),
		}},
		{"results", "Large results", []row{
			as("16 MiB by `Call`", "calls/affine [4194304], new slice"),
			as("By `CallInto`", "calls/affine [4194304], caller's tensor"),
			as("By `CallView`", "calls/affine [4194304], viewed"),
			as("Reading a variable of 400 kB", "variables/read a variable of 100,000 floats"),
		}},
		{"maps", "A call with a map in and out", []row{
			as("8 values of 64 floats", mapCall+"8 values of 64 floats"),
			as("1,000 values of 16 floats", mapCall+"1,000 values of 16 floats"),
			as("16 values of 1 MiB", mapCall+"16 values of 1 MiB"),
		}},
		{"queue", "A map from one process to another", []row{
			as("8 values of 64 floats", stream+"8 values of 64 floats"),
			as("1,000 values of 16 floats, each viewed", stream+"viewing every tensor, 1,000 values of 16 floats"),
			as("16 values of 1 MiB", stream+"16 values of 1 MiB"),
		}},
		{"files", "Files and images", []row{
			as("A 4 MiB `.npy` by `Read`", "convert/read a .npy file, 1,048,576 floats"),
			as("By `ReadInto`", "convert/read a .npy file into a reused tensor, 1,048,576 floats"),
			as("A 640×480 `image.Image` to 224×224 by `ToBatch`", "convert/a 640×480 image to a batch of 224×224"),
			as("By `SetRow`", "convert/a 640×480 image to a reused batch of 224×224"),
			as("32 JPEGs of 640×480 to 224×224", "imagefiles/32 640×480 JPEGs"),
		}},
	}
}

// writeDocs replaces one table in docs/performance.md and keeps the others.
func writeDocs(repo string, t table) error {
	path := filepath.Join(repo, "docs", "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	method, results, _ := strings.Cut(string(page), resultsMarker)
	sections := map[string]string{}
	for _, section := range strings.Split(results, "\n### ") {
		title, _, _ := strings.Cut(section, "\n")
		sections[title] = "\n### " + section
	}
	sections[t.title] = "\n" + t.markdown()
	text := method + resultsMarker + "\n" + machine() + "\n"
	for _, g := range manualGroups() {
		text += sections[g.title]
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func machine() string {
	cpu := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // not every system has it
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		cpu = string(match[1])
	}
	return fmt.Sprintf("Measured on %d cores of %s, %s/%s, with %s and TensorFlow %s.",
		runtime.GOMAXPROCS(0), cpu, runtime.GOOS, runtime.GOARCH, runtime.Version(), must(tf.Library()).Version)
}
