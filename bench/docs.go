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
	for _, g := range groups() {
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
