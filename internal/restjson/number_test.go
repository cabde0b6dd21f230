package restjson

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// The hard numbers are those at, and next to, the middle of two float32s.
func TestAFloat32IsRoundedAsStrconvDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"0", "-0", "-0.0", "16777217", "16777219", "9999999999999999999", "18446744073709551617", "0.0000000000000000000001"}
	for range 2000 {
		low := float32(math.Ldexp(random.NormFloat64(), random.IntN(100)-40))
		middle := big.NewFloat((float64(low) + float64(math.Nextafter32(low, 0))) / 2)
		for places := range 25 {
			texts = append(texts, middle.Text('f', places))
		}
	}
	for _, text := range texts {
		want, _ := strconv.ParseFloat(text, 32)
		if got, err := (encoding{floatKind, 32}).parse(text); err != nil || uint32(got) != math.Float32bits(float32(want)) {
			require.Failf(t, "wrong float32", "%s gave %v, %v; want %v", text, math.Float32frombits(uint32(got)), err, float32(want))
		}
	}
}
