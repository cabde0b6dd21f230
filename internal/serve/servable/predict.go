package servable

import (
	"context"
	"errors"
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

// Predict answers a request of TensorProtos.
func (v *Version) Predict(ctx context.Context, req *servingpb.PredictRequest, memory *limits.Share) (*servingpb.PredictResponse, error) {
	key, found := v.Find(req.GetModelSpec().GetSignatureName())
	if !found {
		return nil, errs.Statusf(tf.FailedPrecondition, "Serving signature key %.200q not found.", key)
	}
	call, err := v.PredictCall(key, req.GetOutputFilter())
	if err != nil {
		return nil, err
	}
	if err := checkNames(req.GetInputs(), call.Inputs); err != nil {
		return nil, err
	}
	in, err := decodeInputs(req.GetInputs(), memory)
	if err != nil {
		return nil, err
	}
	out, err := call.Run(ctx, in)
	if err != nil {
		return nil, err
	}
	marshal := tensor.MarshalProtoFields
	if v.settings.TensorContent {
		marshal = tensor.MarshalProto
	}
	response := &servingpb.PredictResponse{ModelSpec: v.Spec(key), Outputs: make(map[string][]byte, len(out))}
	for name, t := range out {
		if response.Outputs[name], err = marshal(t); err != nil {
			return nil, errs.Statusf(tf.OutOfRange, "output %q: %v", name, err)
		}
		memory.Count(int64(len(response.Outputs[name])))
	}
	return response, nil
}

func hasName(specs []tf.Spec, name string) bool {
	return slices.ContainsFunc(specs, func(s tf.Spec) bool { return s.Name == name })
}

func setOf(specs []tf.Spec) string {
	return "{" + strings.Join(lists.Map(specs, func(s tf.Spec) string { return s.Name }), ",") + "}"
}

// checkNames comes before decoding, and words its errors as TF Serving does.
func checkNames(given map[string][]byte, inputs []tf.Spec) error {
	known, missing := 0, []tf.Spec(nil)
	for _, in := range inputs {
		if _, ok := given[in.Name]; ok {
			known++
		} else if !in.Optional {
			missing = append(missing, in)
		}
	}
	if known == len(given) && missing == nil {
		return nil
	}
	extra := ""
	for name := range given {
		if !hasName(inputs, name) {
			extra = name
			break
		}
	}
	if len(given) == len(inputs) {
		return statuses.Invalidf("input tensor alias not found in signature: %.200s. Inputs expected to be in the set %s.", extra, setOf(inputs))
	}
	return statuses.Invalidf("input size does not match signature: %d!=%d. Sent extra: {%.200s}. Missing but required: %s.",
		len(given), len(inputs), extra, setOf(missing))
}

func decodeInputs(inputs map[string][]byte, memory *limits.Share) (_ tf.Tensors, err error) {
	in := make(tf.Tensors, len(inputs))
	for name, serialized := range inputs {
		if in[name], err = decodeTensor(name, serialized, memory); err != nil {
			return nil, err
		}
	}
	return in, nil
}

// decodeTensor takes the memory first. A few bytes can repeat one value any number of
// times, and the codec refuses that before allocating, so it is given more until it is content.
func decodeTensor(name string, serialized []byte, memory *limits.Share) (*tensor.Tensor, error) {
	for want := int64(len(serialized)) + 64; ; want *= 2 {
		allowed := max(min(want, memory.DecodedLeft()), 1)
		if err := memory.TakeDecoded(allowed); err != nil {
			return nil, err
		}
		t, err := tensor.Limits{MaxBytes: allowed}.UnmarshalProto(serialized)
		if err == nil {
			return t, nil
		}
		memory.ReturnDecoded(allowed)
		if !errors.Is(err, tensor.ErrLimit) || allowed < want {
			return nil, statuses.Invalidf("tensor parsing error: %s: %v", name, err)
		}
	}
}
