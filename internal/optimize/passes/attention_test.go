package passes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tensorbridge/tensorbridge/tf"
)

func TestAttentionHasOneProductAndOneTransposeForItsInputs(t *testing.T) {
	report := optimized(t, compile(t, 1, func(n net) tf.Output { return n.attention(n.input(-1, -1, 8)) }))
	assert.Empty(t, report.Dropped)
	assert.Subset(t, report.Passes, []string{"move attention's scale to its weights", "join products", "split attention heads at once"})
}

func TestAScaleStaysWhereTheScoresAreReadTwice(t *testing.T) {
	cases{"": {false, func(n net) tf.Output {
		x := n.input(-1, 3, 4)
		scores := n.Op("BatchMatMulV2", tf.Attrs{"adj_y": true}, n.dense(x, 4), x)
		return n.op("Sub", n.op("Softmax", n.op("Mul", scores, float32(0.25))), scores)
	}}}.check(t, "move attention's scale to its weights")
}
