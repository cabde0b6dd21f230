package main

import (
	"encoding/xml"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAZooModelIsTimedAloneInBatchesAndInACrowd(t *testing.T) {
	t.Setenv(onnxVariable, "")
	defer func(b, t time.Duration) { *budget, *turn = b, t }(*budget, *turn)
	*budget, *turn = 0, time.Millisecond
	models := []zooModel{{name: "absent", inputs: func(int64) []input { return nil }}, {name: "mlp", crowded: true, inputs: func(rows int64) []input {
		return mlp(rows).inputs()
	}}}
	timed, err := timeZoo("../testdata/models", models, regexp.MustCompile(""))
	require.ErrorContains(t, err, "absent")
	var names []string
	for _, r := range timed.results {
		names = append(names, r.name)
		assert.Len(t, r.figures, 3)
	}
	assert.Equal(t, []string{"mlp", "mlp, batch of 16", "mlp, 64 callers, batched"}, names)
	assert.Len(t, timed.named(models, zooModel.oneRowName), 1)
}

func zooResults() []result {
	taking := func(name string, fast, saved, old, onnx float64) result {
		return result{row{name: name}, []figure{{optimized, fast, ""}, {asSaved, saved, ""}, {tfgo, old, ""}, {onnxRuntime, onnx, ""}}}
	}
	return []result{taking("a <b>", 1e3, 1e3, 2e3, 250), taking("c", 1e6, 9e6, 8e6, 4e6)}
}

func TestTheSummaryTakesGeometricMeansOfAllModelsOrNone(t *testing.T) {
	assert.Equal(t, "Geometric mean on one row: 4.00× tfgo (target 2.6×: met), 3.00× as saved, 1.00× ONNX Runtime.\n"+
		"Faster than ONNX Runtime on 1 of 2 (target 2: NOT met).\n", summary(zooResults(), 2))
	assert.Empty(t, summary(zooResults(), 3))
}

func TestTheChartLabelsEveryBar(t *testing.T) {
	var svg struct {
		Labels []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal([]byte(chart(zooResults())), &svg))
	assert.Equal(t, []string{
		optimized, asSaved, tfgo, onnxRuntime,
		"a <b>", "1.00 µs", "1.00 µs", "2.00 µs", "250 ns", "c", "1.00 ms", "9.00 ms", "8.00 ms", "4.00 ms",
	}, svg.Labels[1:])
}
