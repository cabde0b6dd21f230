package main

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// copyOf is the floor of moving a map, and answers with the map itself.
func copyOf(m *tensormap.Map) contender {
	return copying(must(tensormap.FlatSize(m))).checkedBy(func(a *answer) { keep(a, m) })
}

func writeFlatRow(size mapSize, goals ...goal) row {
	return newRow(fmt.Sprint("write, ", size), func(*fixture) []contender {
		m := size.build()
		var buffer []byte
		return []contender{inGo(ours, func(a *answer) {
			buffer = must(tensormap.AppendFlat(buffer[:0], m))
			if a != nil {
				keep(a, must(tensormap.ParseFlat(buffer)))
			}
		}), copyOf(m)}
	}, goals...)
}

func flatParser(m *tensormap.Map) contender {
	data := must(tensormap.AppendFlat(nil, m))
	return inGo(ours, func(a *answer) { keep(a, must(tensormap.ParseFlat(data))) })
}

// parseFlatRow sets a parse beside some number of parses of a smaller map.
func parseFlatRow(size, smaller mapSize, factor int) row {
	return newRow(fmt.Sprint("parse, ", size), func(*fixture) []contender {
		return []contender{flatParser(size.build()), scale(flatParser(smaller.build()), factor)}
	}, within(1.5, 0, scaled))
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
	return []row{
		writeFlatRow(fewSmall),
		writeFlatRow(manySmall),
		writeFlatRow(fewLarge(), within(1.2, 0, copyFloor)),
		parseFlatRow(mapSize{16, 10 * fewLarge().floats}, mapSize{16, 16}, 1),
		parseFlatRow(mapSize{10_000, 16}, manySmall, 10),
		parseAndViewRow(fewSmall),
		parseAndViewRow(manySmall),
	}
}
