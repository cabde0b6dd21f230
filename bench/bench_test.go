package main

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// withPython is set by the python build tag.
var withPython bool

func TestMain(m *testing.M) {
	exitIfChild()
	shrink = 64
	startPools()
	defer stopPython()
	m.Run()
}

func TestContendersRunAndAgreeOnEveryRow(t *testing.T) {
	if !withPython {
		t.Setenv(pythonVariable, "")
	}
	for _, g := range groups() {
		for _, r := range g.rows {
			t.Run(g.key+"/"+r.name, func(t *testing.T) {
				err := r.run("..", func(contenders []contender) {
					for _, c := range contenders {
						if g.key != "loading" && g.key != "command" { // those answer by the same code
							assert.Positive(t, c.batch(1), c.name)
						}
					}
				})
				if withPython || !errors.Is(err, errNoPython) {
					assert.NoError(t, err)
				}
			})
		}
	}
}

func TestADifferentAnswerFailsTheRow(t *testing.T) {
	giving := func(name string, value any) contender { return inGo(name, func(a *answer) { keep(a, value) }) }
	for _, wrong := range []any{[]any{1.0, 2.01, "a"}, []any{1.0, math.NaN(), "a"}, []any{1.0, "a"}, []any{1.0, 2.0, "b"}} {
		assert.ErrorContains(t, agree([]contender{giving(ours, []any{1.0, 2.0, "a"}), giving(tfgo, wrong)}), "disagree")
	}
}

func fixedTable() table {
	taking := func(name string, micros int) contender {
		return contender{name: name, batch: func(n int) time.Duration { return time.Duration(n*micros) * time.Microsecond }}
	}
	contenders := []contender{taking(ours, 4), taking(cFloor, 9), taking(cFloor, 2), taking(tfgo, 30), taking(tfgoInline, 6)}
	r := newRow("a <b>", nil, times(6, tfgo), nearFloor)
	return table{manualGroups()[0], []result{{r, measure(contenders, 0)}}}
}

func TestWritingReplacesItsTableAndKeepsTheRest(t *testing.T) {
	repo := t.TempDir()
	page := filepath.Join(repo, "docs", "performance.md")
	require.NoError(t, os.Mkdir(filepath.Dir(page), 0o700))
	stale, other := "\n### "+manualGroups()[0].title+"\n\nstale\n", "\n### "+manualGroups()[1].title+"\n\nkept\n"
	require.NoError(t, os.WriteFile(page, []byte("Method\n"+resultsMarker+stale+other), 0o600))
	require.NoError(t, writeDocs(repo, fixedTable()))

	written := string(must(os.ReadFile(page)))
	assert.True(t, strings.HasPrefix(written, "Method\n"+resultsMarker))
	assert.True(t, strings.HasSuffix(written, "|\n"+other))
	assert.NotContains(t, written, "stale")
	assert.Contains(t, written, "| a <b> | 4.00 µs | 30.0 µs (7.50×) | 6.00 µs (1.50×) | 2.00 µs (we take 2.00×) |\n")
	assert.NotContains(t, written, "Target")
}

func TestEveryRowOfTheManualExists(t *testing.T) {
	defer func(was int) { shrink = was }(shrink)
	shrink = 1 // sizes are in the names
	for _, g := range manualGroups() {
		for _, r := range g.rows {
			assert.NotNil(t, r.contenders, r.name)
		}
	}
}

func TestTheOutputNamesEachMissedTarget(t *testing.T) {
	assert.Contains(t, fixedTable().text(), "6× tfgo, within 1.25× C floor + 1 µs  NOT within 1.25× C floor + 1 µs\n")
}
