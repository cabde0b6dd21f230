package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tensorbridge/tensorbridge/internal/classes"
	"github.com/tensorbridge/tensorbridge/internal/filekind"
	"github.com/tensorbridge/tensorbridge/internal/imageinput"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

const defaultTop = 5

// topFlags turn a classifier's scores into an answer.
type topFlags struct {
	top       int
	softmax   bool
	labelFile string
}

func (f *topFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.softmax, "softmax", false, "turn the output's logits into probabilities")
	flags.IntVar(&f.top, "top", 0, "give only the `K` best classes")
	flags.StringVar(&f.labelFile, "labels", "", "name the classes from this `FILE`, or none (default: the model's config.json); implies --top 5")
	completeWith(cmd, "top")
}

// classifier is topFlags for one signature. The zero value changes nothing.
type classifier struct {
	scores  tf.Spec
	softmax bool
	top     int
	labels  []string
}

func (f *topFlags) classifier(modelPath string, outputs []tf.Spec) (*classifier, error) {
	c := &classifier{softmax: f.softmax, top: f.top}
	if c.top < 0 {
		return nil, usageErrorf("--top cannot be negative")
	}
	if c.top == 0 && f.labelFile != "" {
		c.top = defaultTop
	}
	if c.top == 0 && !c.softmax {
		return c, nil
	}
	// A quantized classifier's scores are whole numbers, and so are the classes beside a model's floats.
	candidates := slices.DeleteFunc(slices.Clone(outputs), func(s tf.Spec) bool {
		return !imageinput.TakesFloats(s) && (c.softmax || len(outputs) > 1 || s.DType == tensor.String)
	})
	if len(candidates) != 1 {
		return nil, usageErrorf("--top and --softmax need one output of scores: choose it with --fetch from %q",
			lists.Map(outputs, func(s tf.Spec) string { return s.Name + " " + s.String() }))
	}
	c.scores = candidates[0]
	count := -1
	if shape := c.scores.Shape; len(shape) > 0 {
		count = int(shape[len(shape)-1])
	}
	if c.top == 0 {
		return c, nil
	}
	var err error
	if c.labels, err = f.readLabels(modelPath, count); err != nil {
		return nil, badInput(err)
	}
	if count = max(count, len(c.labels)); count > 0 {
		c.top = min(c.top, count)
	}
	return c, nil
}

// readLabels takes the number of classes, or -1 if the signature does not say.
func (f *topFlags) readLabels(modelPath string, count int) ([]string, error) {
	path, parse := f.labelFile, classes.ParseLabels
	if path == "" {
		path, parse = besideModel(modelPath, "config.json"), classes.ConfigLabels
	}
	if path == "" || path == none {
		return nil, nil
	}
	file, err := openInput(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := file.bytes()
	if err != nil {
		return nil, err
	}
	labels, err := parse(data)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read labels from %s: %w", path, file.explain(err, filekind.Text, filekind.JSON, filekind.Table))
	case count < 0 || len(labels) == count:
		return labels, nil
	case f.labelFile == "": // they are for another output
		return nil, nil
	}
	return nil, fmt.Errorf("%s has %d labels, and the model has %d classes: it needs one for each, in order, and no header", path, len(labels), count)
}

// apply returns the outputs with --softmax done, or with --top only "class",
// "score" and perhaps "label".
func (c *classifier) apply(out tf.Tensors) (_ tf.Tensors, err error) {
	name := c.scores.Name
	if c.softmax {
		if out[name], err = classes.Softmax(out[name]); err != nil {
			return nil, usageErrorf("--softmax of output %q: %w", name, err)
		}
	}
	if c.top == 0 {
		return out, nil
	}
	best, err := classes.Top(out[name], c.top, c.labels)
	if err != nil {
		return nil, usageErrorf("--top of output %q: %w", name, err)
	}
	out = tf.Tensors{"class": best.Classes, "score": best.Scores}
	if best.Labels != nil {
		out["label"] = best.Labels
	}
	return out, nil
}

// outputs describes what apply returns with --top.
func (c *classifier) outputs() []tf.Spec {
	shape := tensor.Shape{-1, int64(c.top)}
	specs := []tf.Spec{{Name: "class", Shape: shape}, {Name: "label", Shape: shape}, {Name: "score", Shape: shape}}
	if c.labels == nil {
		return slices.Delete(specs, 1, 2)
	}
	return specs
}

// table lays out what apply returned. A row of the batch goes by its file, if it has one.
func (c *classifier) table(best tf.Tensors, files []string) (table, error) {
	wide, err := tensor.Cast(best["score"], tensor.Float64)
	if err != nil {
		return nil, err
	}
	scores, scoresErr := tensor.Values[float64](wide)
	picked, pickedErr := tensor.Values[int64](best["class"])
	if err := errors.Join(scoresErr, pickedErr); err != nil {
		return nil, err
	}
	rows, k := int(wide.Shape()[0]), int(wide.Shape()[1])
	t := table{{"ROW", "SCORE", "CLASS"}}
	if len(files) == rows {
		t[0][0] = "FILE"
	}
	if c.labels != nil {
		t[0] = append(t[0], "LABEL")
	}
	for i, class := range picked {
		cells := []string{strconv.Itoa(i / k), strconv.FormatFloat(scores[i], 'f', 4, 64), strconv.FormatInt(class, 10)}
		if len(files) == rows {
			cells[0] = files[i/k]
		}
		if c.labels != nil {
			cells = append(cells, c.labels[class])
		}
		t.add(cells...)
	}
	if rows == 1 {
		t = lists.Map(t, func(cells []string) []string { return cells[1:] })
	}
	return t, nil
}
