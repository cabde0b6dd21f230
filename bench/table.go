package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// A table is a group with its results.
type table struct {
	group
	results []result
}

// cells returns the heading and then the rows. Each ends with its target and its verdict.
func (t table) cells() [][]string {
	var peers, floors []string
	for _, r := range t.results {
		for _, f := range r.figures {
			list := &peers
			if isFloor(f.name) {
				list = &floors
			}
			if !slices.Contains(*list, f.name) {
				*list = append(*list, f.name)
			}
		}
	}
	names := append(peers, floors...)
	cells := [][]string{slices.Concat([]string{"Job"}, names, []string{"Target", "Met"})}
	for _, r := range t.results {
		line := []string{r.name}
		for _, name := range names {
			line = append(line, r.cell(name))
		}
		cells = append(cells, append(line, r.verdict()...))
	}
	return cells
}

// cell gives a time, and its ratio to ours: a peer's says how many times faster
// we are, and a floor's how many times slower.
func (r result) cell(name string) string {
	f, ok := r.figure(name)
	if !ok {
		return ""
	}
	text := duration(f.nanos)
	if isFloor(name) {
		text += fmt.Sprintf(" (we take %s×)", threeDigits(1/r.speedup(name)))
	} else if name != r.figures[0].name {
		text += fmt.Sprintf(" (%s×)", threeDigits(r.speedup(name)))
	}
	if f.note != "" {
		text += "; " + f.note
	}
	return text
}

func (r result) verdict() []string {
	var targets, missed []string
	for _, g := range r.goals {
		targets = append(targets, g.text)
		if !g.met(r) {
			missed = append(missed, g.text)
		}
	}
	met := "yes"
	switch {
	case len(targets) == 0:
		met = ""
	case len(missed) == len(targets):
		met = "NO"
	case len(missed) > 0:
		met = "NOT " + strings.Join(missed, ", ")
	}
	return []string{strings.Join(targets, ", "), met}
}

func threeDigits(x float64) string {
	return strconv.FormatFloat(x, 'f', min(max(2-int(math.Floor(math.Log10(x))), 0), 3), 64)
}

func duration(nanos float64) string {
	for _, unit := range []string{"ns", "µs", "ms"} {
		if nanos < 999.5 {
			return threeDigits(nanos) + " " + unit
		}
		nanos /= 1000
	}
	return threeDigits(nanos) + " s"
}

func (t table) text() string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s: %s\n", t.key, t.title)
	for _, line := range t.cells() {
		fmt.Fprintln(w, strings.Join(line, "\t"))
	}
	check(w.Flush())
	return b.String()
}

func (t table) print() {
	fmt.Println(t.text())
	if *markdown {
		fmt.Println(t.markdown())
	}
}

// markdown is for the docs, so it leaves out the targets.
func (t table) markdown() string {
	cells := t.cells()
	for i, line := range cells {
		cells[i] = line[:len(line)-2]
	}
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n\n", t.title)
	for _, line := range slices.Insert(cells, 1, slices.Repeat([]string{"---"}, len(cells[0]))) {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(line, " | "))
	}
	return b.String()
}
