package errs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSuggestPutsTheNearestNamesFirst(t *testing.T) {
	known := slices.Values([]string{"dense/kernel", "logits", "logit", "unrelated"})
	assert.Equal(t, `; did you mean "logits", "logit"?`, Suggest("Logits", known))
	assert.Equal(t, `; did you mean "dense/kernel"?`, Suggest("kernel", known))
	assert.Empty(t, Suggest("images", known))
}

func TestQuoteAllCutsALongList(t *testing.T) {
	assert.Equal(t, "none", QuoteAll(nil))
	assert.Contains(t, QuoteAll(make([]string, 205)), `"", and 5 more`)
}

func TestContextErrorKeepsItsCause(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	assert.NoError(t, OfContext(ctx))
	why := errors.New("the client left")
	cancel(why)
	assert.ErrorIs(t, OfContext(ctx), context.Canceled)
	assert.ErrorIs(t, OfContext(ctx), why)
}

func TestStatusIsFoundThroughWrapping(t *testing.T) {
	err := fmt.Errorf("read: %w", Statusf(DataLoss, "bad checksum"))
	assert.EqualError(t, err, "read: DataLoss: bad checksum")
	assert.True(t, HasCode(err, OutOfRange, DataLoss))
	assert.False(t, HasCode(err, NotFound))
	assert.True(t, Mentions(err, "checksum"))
}
