package rows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tensorbridge/tensorbridge/tensor"
)

func BenchmarkReadCSV(b *testing.B) {
	var text strings.Builder
	for row := range 5000 {
		for i := range 40 {
			switch {
			case row == 0:
				fmt.Fprintf(&text, "c%d,", i)
			case i < 13:
				fmt.Fprintf(&text, "%.5f,", float64(row*i%997-500)/313)
			default:
				fmt.Fprintf(&text, "%d,", row*i%1000)
			}
		}
		text.WriteString("\n")
	}
	o := inputs(spec("dense", tensor.Float32, -1, 13), spec("ids", tensor.Int32, -1, 27))
	o.Columns, o.BatchSize = map[string]string{"dense": "c0..c12", "ids": "c13..c39"}, 256
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		_, err := readAll(text.String(), o)
		require.NoError(b, err)
	}
}
