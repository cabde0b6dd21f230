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

// resultsMarker ends the part of docs/performance.md that people write.
const resultsMarker = "<!-- scripts/bench.sh -write replaces everything below. -->\n"

// writeDocs replaces the tables in docs/performance.md, and the chart of the first.
func writeDocs(repo string, tables []table) error {
	path := filepath.Join(repo, "docs", "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	method, _, _ := strings.Cut(string(page), resultsMarker)
	parts := []string{method + resultsMarker, machine() + "\n"}
	for _, t := range tables {
		parts = append(parts, t.markdown())
	}
	if err := os.WriteFile(path, []byte(strings.Join(parts, "\n")), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(repo, "docs", "performance.svg"), []byte(chart(tables[0].results)), 0o644)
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
