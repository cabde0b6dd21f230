package main

import (
	"fmt"

	"github.com/tensorbridge/tensorbridge/tfgocompat"
)

func compatRows() (rows []row) {
	both := func(name string, newInput func() input) {
		rows = append(rows, newRow("FromTensor, "+name, func(*fixture) []contender {
			theirs := newInput().tfgo()
			return []contender{
				inGo(ours, func(a *answer) { keep(a, must(tfgocompat.FromTensor(theirs))) }),
				inGo(tfgo, func(a *answer) { valueOf(a, theirs) }),
			}
		}, bridgeBound), newRow("ToTensor, "+name, func(*fixture) []contender {
			in := newInput()
			t := in.ours()
			return []contender{
				inGo(ours, func(a *answer) { keep(a, must(tfgocompat.ToTensor(t))) }),
				inGo(tfgo, func(a *answer) { keep(a, in.tfgo()) }),
			}
		}, bridgeBound))
	}
	for _, n := range []int{4, big(1 << 20)} {
		both(fmt.Sprint(count(n), " floats"), func() input { return newInput("", floats(n), int64(n)) })
	}
	for _, n := range []int{4, 10_000} {
		both(fmt.Sprint(count(n), " strings"), func() input { return newInput("", words(n), int64(n)) })
	}
	return rows
}
