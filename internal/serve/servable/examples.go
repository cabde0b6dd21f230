package servable

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// The names that classify and regress signatures use.
const (
	examplesInput = "inputs"
	classesOutput = "classes"
	scoresOutput  = "scores"
	regressOutput = "outputs"
)

// Examples makes the input of Classify and Regress. Protobuf merges messages that
// are joined, so each example's features override those of the context.
func Examples(list [][]byte, shared []byte, memory *limits.Share) (*tensor.Tensor, error) {
	const stringHeader = 16
	if len(list) == 0 {
		return nil, statuses.Invalidf("Input is empty.")
	}
	size := int64(len(list)) * int64(stringHeader+len(shared))
	for _, example := range list {
		size += int64(len(example))
	}
	if err := memory.TakeDecoded(size); err != nil {
		return nil, err
	}
	joined := make([]string, len(list))
	for i, example := range list {
		joined[i] = string(shared) + string(example)
	}
	return tensor.Vector(joined), nil
}

func examplesOf(input *servingpb.Input, memory *limits.Share) (*tensor.Tensor, error) {
	list := cmp.Or(input.GetExampleList(), input.GetExampleListWithContext())
	return Examples(list.GetExamples(), input.GetExampleListWithContext().GetContext(), memory)
}

// RunExamples runs a signature by ClassifyMethod or RegressMethod. The first gives
// "classes" and "scores", both [examples, classes], and the second the vector "outputs".
func (v *Version) RunExamples(ctx context.Context, method, signature string, examples *tensor.Tensor) (tf.Tensors, error) {
	key, found := v.Find(signature)
	if !found {
		return nil, statuses.Invalidf("No signature was found with the name: %.200s", key)
	}
	if err := v.CheckMethod(key, method); err != nil {
		return nil, err
	}
	call, err := v.Call(key, nil)
	if err != nil {
		return nil, err
	}
	if err := call.checkSuits(method); err != nil {
		return nil, err
	}
	out, err := call.Run(ctx, tf.Tensors{examplesInput: examples})
	if err != nil {
		return nil, err
	}
	if method == RegressMethod {
		return regressions(out[regressOutput], int64(examples.NumElements()))
	}
	return classifications(out[classesOutput], out[scoresOutput], int64(examples.NumElements()))
}

func (c *Call) checkSuits(method string) error {
	kind, most, wanted := "regression", 1, []string{regressOutput}
	if method == ClassifyMethod {
		kind, most, wanted = "classification", 2, []string{classesOutput, scoresOutput}
	}
	switch {
	case len(c.Inputs) != 1:
		return statuses.Invalidf("Expected one input Tensor. Signature %q has %s", c.Key, setOf(c.Inputs))
	case c.Inputs[0].Name != examplesInput:
		return statuses.Invalidf("No %s inputs found in SignatureDef: %q has %s, and not %q", kind, c.Key, setOf(c.Inputs), examplesInput)
	case len(c.Outputs) > most || !slices.ContainsFunc(wanted, func(name string) bool { return hasName(c.Outputs, name) }):
		return statuses.Invalidf("No %s outputs found in SignatureDef: %q has %s, and not just %q", kind, c.Key, setOf(c.Outputs), wanted)
	}
	return nil
}

func regressions(values *tensor.Tensor, examples int64) (tf.Tensors, error) {
	shape := values.Shape()
	if values.DType() != tensor.Float32 || !slices.Equal(shape, tensor.Shape{examples}) && !slices.Equal(shape, tensor.Shape{examples, 1}) {
		return nil, statuses.Invalidf("Expected output Tensor shape to be either [batch_size] or [batch_size, 1], of float32, but got %v%v for %d examples",
			values.DType(), shape, examples)
	}
	vector, err := values.Reshape(tensor.Shape{examples})
	return tf.Tensors{regressOutput: vector}, err
}

// classifications gives empty labels, or zero scores, to a signature that lacks one of the two.
func classifications(classes, scores *tensor.Tensor, examples int64) (tf.Tensors, error) {
	shape := cmp.Or(scores, classes).Shape()
	out := tf.Tensors{classesOutput: classes, scoresOutput: scores}
	for name, dt := range map[string]tensor.DType{classesOutput: tensor.String, scoresOutput: tensor.Float32} {
		var err error
		if t := out[name]; t == nil {
			out[name], err = tensor.Zeros(dt, shape)
		} else if t.DType() != dt || len(shape) != 2 || shape[0] != examples || !slices.Equal(t.Shape(), shape) {
			err = statuses.Invalidf("Expected Tensor shape: [batch_size num_classes], of %v, but %q is %v%v for %d examples", dt, name, t.DType(), t.Shape(), examples)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Infer answers a Classify or Regress request.
func (v *Version) Infer(ctx context.Context, method string, req *servingpb.ExamplesRequest, memory *limits.Share) (*servingpb.InferenceResult, error) {
	examples, err := examplesOf(req.GetInput(), memory)
	if err != nil {
		return nil, err
	}
	return v.infer(ctx, method, req.GetModelSpec().GetSignatureName(), examples)
}

func (v *Version) infer(ctx context.Context, method, signature string, examples *tensor.Tensor) (*servingpb.InferenceResult, error) {
	out, err := v.RunExamples(ctx, method, signature, examples)
	if err != nil {
		return nil, err
	}
	key, _ := v.Find(signature)
	result := &servingpb.InferenceResult{ModelSpec: v.Spec(key)}
	if method == RegressMethod {
		result.RegressionResult, err = regressionResult(out)
	} else {
		result.ClassificationResult, err = classificationResult(out, examples.NumElements())
	}
	return result, err
}

func regressionResult(out tf.Tensors) (*servingpb.RegressionResult, error) {
	values, err := tensor.Values[float32](out[regressOutput])
	return &servingpb.RegressionResult{
		Regressions: lists.Map(values, func(value float32) *servingpb.Regression { return &servingpb.Regression{Value: value} }),
	}, err
}

func classificationResult(out tf.Tensors, examples int) (*servingpb.ClassificationResult, error) {
	labels, labelsErr := tensor.Values[string](out[classesOutput])
	scores, scoresErr := tensor.Values[float32](out[scoresOutput])
	if err := cmp.Or(labelsErr, scoresErr); err != nil {
		return nil, err
	}
	result, each := new(servingpb.ClassificationResult), len(scores)/examples
	for i := range examples {
		row := &servingpb.Classifications{Classes: make([]*servingpb.Class, each)}
		for j := range each {
			// A label is a string field, which protobuf refuses to write unless it is UTF-8.
			row.Classes[j] = &servingpb.Class{Label: strings.ToValidUTF8(labels[i*each+j], "\ufffd"), Score: scores[i*each+j]}
		}
		result.Classifications = append(result.Classifications, row)
	}
	return result, nil
}

// MultiInference runs each task in turn.
func (v *Version) MultiInference(ctx context.Context, req *servingpb.MultiInferenceRequest, memory *limits.Share) (*servingpb.MultiInferenceResponse, error) {
	seen := map[string]bool{}
	for _, task := range req.GetTasks() {
		key, found := v.Find(task.GetModelSpec().GetSignatureName())
		switch method := task.GetMethodName(); {
		case task.GetModelSpec().GetName() != req.Tasks[0].GetModelSpec().GetName():
			return nil, statuses.Invalidf("All ModelSpecs in a MultiInferenceRequest must access the same model name.")
		case !found:
			return nil, statuses.Invalidf("Requested signature not found in model graph: %.200s", key)
		case seen[key]:
			return nil, statuses.Invalidf("Duplicate evaluation of signature: %s", key)
		case method != ClassifyMethod && method != RegressMethod:
			return nil, errs.Statusf(tf.Unimplemented, "Unsupported signature method_name: %.200s", method)
		}
		seen[key] = true
	}
	examples, err := examplesOf(req.GetInput(), memory)
	if err != nil {
		return nil, err
	}
	response := &servingpb.MultiInferenceResponse{Results: make([]*servingpb.InferenceResult, len(seen))}
	for i, task := range req.GetTasks() {
		if response.Results[i], err = v.infer(ctx, task.MethodName, task.GetModelSpec().GetSignatureName(), examples); err != nil {
			return nil, err
		}
	}
	return response, nil
}
