package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestContendersAgreeOnEveryRow(t *testing.T) {
	startPools()
	for _, g := range groups() {
		for _, r := range g.rows {
			t.Run(g.key+"/"+r.name, func(t *testing.T) {
				assert.NoError(t, r.play("..", func([]contender) {}))
			})
		}
	}
}
