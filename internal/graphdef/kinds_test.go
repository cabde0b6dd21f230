package graphdef

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var kindsByName = map[string]Kind{
	"computes": Computes, "calls": Calls, "loops": Loops, "stores": Stores, "waits": Waits, "takes": Takes, "batches": Batches,
}

func TestEveryStatefulOpHasBeenClassified(t *testing.T) {
	newIndex(t)
	text, err := os.ReadFile("testdata/op_kinds.txt")
	require.NoError(t, err)
	listed, kind := map[string]Kind{}, Computes
	for line := range strings.Lines(string(text)) {
		if heading, ok := strings.CutPrefix(strings.TrimSpace(line), "== "); ok {
			require.Contains(t, kindsByName, heading)
			kind = kindsByName[heading]
		} else if !strings.HasPrefix(line, "#") {
			for name := range strings.FieldsSeq(line) {
				listed[name] = kind
			}
		}
	}
	defs, err := RegisteredOps()
	require.NoError(t, err)
	require.Greater(t, len(defs), 1000)
	for _, def := range defs {
		op := describeOp(def)
		if want, ok := listed[def.Name]; ok {
			assert.Equal(t, want, op.Kind, def.Name)
		} else {
			assert.False(t, op.TouchesState() || op.Kind != Computes, "%s is new: decide whether it can wait or loop, and list it", def.Name)
		}
	}
}
