package main

import (
	"fmt"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// graphlearn_torch needs libtorch, so its figures come from a separate run of its C++.
const graphlearn = "graphlearn_torch (quoted, not measured in this run)"

func quote(micros float64) contender {
	return contender{name: graphlearn, quoted: time.Duration(micros * 1000)}
}

func overGraphlearn(ratio float64) goal {
	g := times(ratio, graphlearn)
	g.text = fmt.Sprintf("%g× graphlearn_torch", ratio)
	return g
}

// copyOf is the floor of moving a map, and answers with the map itself.
func copyOf(m *tensormap.Map) contender {
	return copying(must(tensormap.FlatSize(m))).checkedBy(func(a *answer) { keep(a, m) })
}

func writeFlatRow(size mapSize, others []contender, goals ...goal) row {
	return newRow(fmt.Sprint("write, ", size), func(*fixture) []contender {
		m := size.build()
		var buffer []byte
		return append([]contender{inGo(ours, func(a *answer) {
			buffer = must(tensormap.AppendFlat(buffer[:0], m))
			if a != nil {
				keep(a, must(tensormap.ParseFlat(buffer)))
			}
		}), copyOf(m)}, others...)
	}, goals...)
}

func flatParser(m *tensormap.Map) contender {
	data := must(tensormap.AppendFlat(nil, m))
	return inGo(ours, func(a *answer) { keep(a, must(tensormap.ParseFlat(data))) })
}

func parseFlatRow(size mapSize, other func() contender, goals ...goal) row {
	return newRow(fmt.Sprint("parse, ", size), func(*fixture) []contender {
		m := size.build()
		return []contender{flatParser(m), other(), copyOf(m)}
	}, goals...)
}

// viewerOf returns a function that gets each of m's keys from a map, and views
// its value. A parsed map makes its tensors when they are first asked for.
func viewerOf(m *tensormap.Map) func(*tensormap.Map) {
	var keys []string
	for key := range m.Named() {
		keys = append(keys, key)
	}
	return func(m *tensormap.Map) {
		for _, key := range keys {
			value, _ := m.Get(key)
			check(tensor.ViewBytes(value, func([]byte) error { return nil }))
		}
	}
}

func parseAndViewRow(size mapSize) row {
	return newRow(fmt.Sprint("parse and view every tensor, ", size), func(*fixture) []contender {
		m := size.build()
		data, view := must(tensormap.AppendFlat(nil, m)), viewerOf(m)
		return []contender{inGo(ours, func(a *answer) {
			parsed := must(tensormap.ParseFlat(data))
			view(parsed)
			keep(a, parsed)
		}), copyOf(m)}
	})
}

func flatRows() []row {
	quoted := func(micros float64) func() contender { return func() contender { return quote(micros) } }
	smaller := func(size mapSize, factor int) func() contender {
		return func() contender { return scale(flatParser(size.build()), factor) }
	}
	tenTimes := mapSize{16, 10 * fewLarge().floats}
	return []row{
		writeFlatRow(fewSmall, []contender{quote(0.13)}),
		writeFlatRow(manySmall, []contender{quote(16)}),
		writeFlatRow(fewLarge(), []contender{quote(458)}, within(1.2, 0, copyFloor)),
		parseFlatRow(fewSmall, quoted(1.4), overGraphlearn(2)),
		parseFlatRow(manySmall, quoted(233), overGraphlearn(2)),
		parseFlatRow(fewLarge(), quoted(3)),
		parseFlatRow(tenTimes, smaller(mapSize{16, 16}, 1), within(1.5, 0, scaled)),
		parseFlatRow(mapSize{10_000, 16}, smaller(manySmall, 10), within(1.5, 0, scaled)),
		parseAndViewRow(fewSmall),
		parseAndViewRow(manySmall),
	}
}
