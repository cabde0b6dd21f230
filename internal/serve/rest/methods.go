package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strconv"

	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

// parseError starts as TF Serving's do, since clients match on that.
func parseError(body []byte, err error) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return statuses.Invalidf("JSON Parse error: The document is empty")
	}
	return statuses.Invalidf("JSON Parse error: Invalid value: %v", errors.Unwrap(err))
}

func (x *exchange) predict(ctx context.Context) error {
	req, err := restjson.Parse(x.in.bytes)
	if err != nil {
		return parseError(x.in.bytes, err)
	}
	req.IgnoreExtra = true
	return x.Use(x.spec, func(v *servable.Version) error {
		key, found := v.Find(req.Signature)
		if !found {
			return statuses.Invalidf("Serving signature name: %.200q not found in signature def", key)
		}
		call, err := v.PredictCall(key, nil)
		if err != nil {
			return err
		}
		if err := x.TakeDecoded(req.MaxBytes(call.Inputs)); err != nil {
			return err
		}
		in, err := req.Tensors(call.Inputs)
		if err != nil {
			return statuses.Invalidf("%v", err)
		}
		out, err := call.Run(ctx, in)
		if err != nil {
			return err
		}
		return x.answer(req.AppendAnswer(x.out.bytes, out))
	})
}

// answer takes an encoder's results. What JSON cannot hold, the caller can ask for another way.
func (x *exchange) answer(body []byte, err error) error {
	if errors.Is(err, restjson.ErrDType) {
		return statuses.Invalidf("%v: call this signature over gRPC", err)
	} else if err != nil {
		return statuses.Invalidf("%v", err)
	}
	x.out.bytes = body
	return nil
}

func (x *exchange) classify(ctx context.Context) error {
	return x.examples(ctx, servable.ClassifyMethod)
}
func (x *exchange) regress(ctx context.Context) error { return x.examples(ctx, servable.RegressMethod) }

func (x *exchange) examples(ctx context.Context, method string) error {
	const perExample = 64 // in memory, though its text may be only {}
	parsed := int64(len(x.in.bytes) + perExample*bytes.Count(x.in.bytes, []byte("{")))
	if err := x.Take(parsed); err != nil {
		return err
	}
	req, err := restjson.ParseExamples(x.in.bytes)
	if err != nil {
		return parseError(x.in.bytes, err)
	}
	return x.Use(x.spec, func(v *servable.Version) error {
		examples, err := servable.Examples(req.List, req.Context, &x.Share)
		if err != nil {
			return err
		}
		out, err := v.RunExamples(ctx, method, req.Signature, examples)
		if err != nil {
			return err
		}
		return x.answer(restjson.AppendResults(x.out.bytes, out))
	})
}

// object is for answers that are seldom asked for. In protobuf's JSON, an int64 is a string.
type object = map[string]any

func (x *exchange) indented(answer object) (err error) {
	x.out.bytes, err = json.MarshalIndent(answer, "", " ")
	return err
}

func (x *exchange) modelStatus() error {
	versions, err := x.Status(x.spec)
	if err != nil {
		return err
	}
	type versionStatus struct {
		Version int64  `json:"version,string"`
		State   string `json:"state"`
		Status  object `json:"status"`
	}
	return x.indented(object{"model_version_status": lists.Map(versions, func(v *servingpb.ModelVersionStatus) versionStatus {
		return versionStatus{v.Version, v.State.String(),
			object{"error_code": statuses.Name(tf.Code(v.Status.ErrorCode)), "error_message": v.Status.ErrorMessage}}
	})})
}

func (x *exchange) metadata() error {
	return x.Use(x.spec, func(v *servable.Version) error {
		signatures, err := v.Signatures()
		if err != nil {
			return err
		}
		text, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(signatures)
		if err != nil {
			return err
		}
		return x.indented(object{
			"model_spec": object{"name": v.Name, "signature_name": "", "version": strconv.FormatInt(v.Number, 10)},
			"metadata":   object{"signature_def": json.RawMessage(text)},
		})
	})
}
