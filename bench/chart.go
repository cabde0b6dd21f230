package main

import (
	"fmt"
	"html"
	"strings"
)

// chart draws, for each row, our speed and tfgo inline's as multiples of tfgo's.
func chart(results []result) string {
	const (
		width, left, right = 760, 270, 60
		top, pitch, bar    = 62, 34, 13
		ourColor, grey     = "#0969da", "#afb8c1"
	)
	longest := 1.0
	for _, r := range results {
		longest = max(longest, r.speedup(tfgo), r.nanos(tfgo)/r.nanos(tfgoInline))
	}
	scale, height := (width-left-right)/longest, top+pitch*len(results)+24

	var b strings.Builder
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`+"\n", width, height)
	rect := func(x float64, y int, w float64, h int, color string) {
		fmt.Fprintf(&b, `<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>`+"\n", x, y, w, h, color)
	}
	label := func(x float64, y int, anchor, text string) {
		fmt.Fprintf(&b, `<text x="%.1f" y="%d" text-anchor="%s">%s</text>`+"\n", x, y, anchor, html.EscapeString(text))
	}
	const title = "Calls a second, from Go slice to Go slice, as a multiple of tfgo's"
	fmt.Fprintf(&b, "<title>%s</title>\n", title)
	rect(0, 0, width, height, "#ffffff")
	label(width/2, 22, "middle", title)
	rect(left, 34, bar, bar, ourColor)
	label(left+18, 45, "start", ours)
	rect(left+130, 34, bar, bar, grey)
	label(left+148, 45, "start", "tfgo configured to run inline")
	rect(left+scale, top-4, 1, pitch*len(results)+4, "#d0d7de")
	label(left+scale, height-8, "middle", "tfgo")
	for i, r := range results {
		y := top + i*pitch
		label(left-10, y+bar+4, "end", r.name)
		for k, color := range []string{ourColor, grey} {
			ratio := r.nanos(tfgo) / r.nanos([]string{ours, tfgoInline}[k])
			rect(left, y+k*(bar+1), ratio*scale, bar, color)
			label(left+max(ratio, 1)*scale+5, y+k*(bar+1)+bar-2, "start", fmt.Sprintf("%.1f×", ratio))
		}
	}
	b.WriteString("</svg>\n")
	return b.String()
}
