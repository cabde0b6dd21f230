package main

import (
	"fmt"
	"html"
	"strings"
)

// chartBars lists the contenders that the chart shows, from the top.
var chartBars = []struct{ name, color string }{
	{optimized, "#0969da"}, {asSaved, "#80ccff"}, {tfgo, "#afb8c1"}, {onnxRuntime, "#d4a72c"},
}

// chart draws each row's times as a panel of bars. Every panel has its own scale, which starts at 0.
func chart(results []result) string {
	const (
		width, columns, margin = 760, 2, 20
		top, panelHeight       = 70, 92
		bar, longestBar        = 13, 280
		title                  = "Time for one call of one row, from Go slice to Go slice. Shorter is better."
	)
	height := top + panelHeight*((len(results)+columns-1)/columns)

	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n", width, height)
	rect := func(x, y int, w float64, h int, color string) {
		fmt.Fprintf(&b, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", x, y, w, h, color)
	}
	label := func(x, y int, weight, text string) {
		fmt.Fprintf(&b, `<text x="%d" y="%d" font-weight="%s">%s</text>`+"\n", x, y, weight, html.EscapeString(text))
	}
	fmt.Fprintf(&b, "<title>%s</title>\n", title)
	rect(0, 0, width, height, "#ffffff")
	label(margin, 24, "normal", title)
	x := margin
	for _, c := range chartBars {
		rect(x, 37, bar, bar, c.color)
		label(x+bar+5, 48, "normal", c.name)
		x += 7*len(c.name) + 40
	}
	for i, r := range results {
		x, y := margin+i%columns*width/columns, top+i/columns*panelHeight
		label(x, y+bar, "bold", r.name)
		slowest := 0.0
		for _, f := range r.figures {
			slowest = max(slowest, f.nanos)
		}
		for k, c := range chartBars {
			length, y := longestBar*r.nanos(c.name)/slowest, y+20+k*(bar+2)
			rect(x, y, length, bar, c.color)
			label(x+int(length)+5, y+bar-2, "normal", duration(r.nanos(c.name)))
		}
	}
	b.WriteString("</svg>\n")
	return b.String()
}
