package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
)

// A mapSize describes a map of float32 vectors under the keys key0, key1 and so on.
type mapSize struct{ keys, floats int }

var (
	fewSmall  = mapSize{8, 64}
	manySmall = mapSize{1000, 16}
)

func fewLarge() mapSize { return mapSize{16, big(1 << 18)} }

func (m mapSize) String() string {
	if m.floats%(1<<18) == 0 {
		return fmt.Sprintf("%s values of %d MiB", count(m.keys), m.floats>>18)
	}
	return fmt.Sprintf("%s values of %s floats", count(m.keys), count(m.floats))
}

func (m mapSize) build() *tensormap.Map {
	built := tensormap.New()
	for value := range slices.Chunk(floats(m.keys*m.floats), m.floats) {
		check(built.Set(fmt.Sprint("key", built.Len()), tensor.Vector(value)))
	}
	return built
}

// scale extrapolates a contender's time on a smaller map to the row's size.
func scale(c contender, factor int) contender {
	return contender{name: scaled, batch: func(n int) time.Duration { return c.batch(n) * time.Duration(factor) }}
}
