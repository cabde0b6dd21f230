package savedmodel

import (
	"errors"
	"fmt"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/errs"
)

// Explain points out a model that is newer than the library, when TensorFlow refuses it.
func (f *File) Explain(err error) error {
	if _, ok := errors.AsType[*errs.Status](err); !ok || blamesFile(err) {
		return err
	}
	library, _ := cbridge.Load() // TensorFlow has answered, so it is loaded
	if saved := f.Meta.GetMetaInfoDef().GetTensorflowVersion(); cbridge.Older(library.Version, saved) {
		return fmt.Errorf("%w (TensorFlow %s saved this model, and the library is %s: it may need a newer library)", err, saved, library.Version)
	}
	return err
}

// ErrUnsavedVariable reports a model that cannot ever run.
var ErrUnsavedVariable = errors.New("the model uses a variable that was not saved with it, " +
	"as happens when a Keras 3 model is saved inside a tf.Module; " +
	"in Python, save it with model.export(folder) or keras.export.ExportArchive")

// ExplainCall recognizes a call that failed for want of a variable.
func ExplainCall(err error) error {
	if errs.Mentions(err, "Could not find variable") {
		return fmt.Errorf("%w: %w", ErrUnsavedVariable, err)
	}
	return err
}

// explainRestore blames the files only when it should: restoring is the first
// run, so TensorFlow also reports there what it cannot do with the graph.
func explainRestore(err error) error {
	if _, ok := errors.AsType[*errs.Status](err); ok && !blamesFile(err) {
		return fmt.Errorf("restore the variables: %w", err)
	}
	return fmt.Errorf("the variables' files are missing, truncated or damaged; copy or export the model again: %w", err)
}

func blamesFile(err error) bool {
	return errs.HasCode(err, errs.DataLoss, errs.OutOfRange) ||
		errs.HasCode(err, errs.NotFound) && (errs.Mentions(err, "No such file") || errs.Mentions(err, "not found in checkpoint"))
}
