package serving_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	pb "github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

// raw is a message of any bytes.
func raw(data []byte) proto.Message {
	m := new(emptypb.Empty)
	m.ProtoReflect().SetUnknown(data)
	return m
}

// oneExample has the feature x, which is 2.0.
var oneExample = &pb.Input{Kind: &pb.Input_ExampleList{ExampleList: &pb.ExampleList{
	Examples: [][]byte{[]byte("\x0a\x0f\x0a\x0d\x0a\x01x\x12\x08\x12\x06\x0a\x04\x00\x00\x00\x40")},
}}}

func TestPredictAnswersInTypedFieldsUnlessAskedForContent(t *testing.T) {
	const shape, three = "\x08\x01\x12\x04\x12\x02\x08\x01", "\x04\x00\x00\x40\x40" // float32[1], and 3.0
	for content, want := range map[bool]string{false: shape + "\x2a" + three, true: shape + "\x22" + three} {
		var got pb.PredictResponse
		f := start(t, serving.Config{TensorContent: content}, testModel("protocols"))
		require.NoError(t, f.invoke("Predict", predictRequest(t, "protocols", "", map[string]any{"x": []float32{2}}), &got))
		assert.Equal(t, want, string(got.Outputs["y"]))
		assert.True(t, proto.Equal(&pb.ModelSpec{Name: "protocols", SignatureName: "serving_default", Version: &pb.Int64Value{Value: 1}}, got.ModelSpec))
	}
}

func TestAnAnswerNamesTheDefaultSignature(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testModel("protocols").Dir, "saved_model.pb"))
	require.NoError(t, err)
	var saved tfpb.SavedModel
	require.NoError(t, proto.Unmarshal(data, &saved))
	signatures := saved.MetaGraphs[0].SignatureDef
	signatures["serving_default"] = signatures["regress"]
	data, err = proto.Marshal(&saved)
	require.NoError(t, err)
	base := t.TempDir()
	addVersion(t, base, 1, "protocols", map[string]string{"saved_model.pb": string(data)})

	var got pb.RegressionResponse
	req := &pb.ExamplesRequest{ModelSpec: &pb.ModelSpec{Name: "m"}, Input: oneExample}
	require.NoError(t, start(t, serving.Config{}, serving.Model{Name: "m", Dir: base}).invoke("Regress", req, &got))
	assert.Equal(t, "serving_default", got.ModelSpec.SignatureName)
	assert.EqualValues(t, 3, got.Result.Regressions[0].Value)
}

func TestAMapCrossesGRPCBothWays(t *testing.T) {
	f := start(t, serving.Config{}, testModel("maps"))
	m := tensormap.New()
	require.NoError(t, m.Set("a", tensor.Vector([]float32{1, 2})))
	encoded, err := variant.Encode(m)
	require.NoError(t, err)
	var got pb.PredictResponse
	require.NoError(t, f.invoke("Predict", predictRequest(t, "maps", "", map[string]any{"m": encoded, "key": "a"}), &got))
	require.NoError(t, m.UnmarshalBinary(got.Outputs["map"]))
	doubled, _ := m.Get("doubled")
	assert.True(t, tensor.Equal(tensor.Vector([]float32{2, 4}), doubled), doubled)
}

func TestEachMistakeOverGRPCHasItsCodeAndMessage(t *testing.T) {
	f := start(t, serving.Config{}, testModel("protocols"))
	x := map[string]any{"x": []float32{1}}
	changed := func(change func(*pb.PredictRequest)) proto.Message {
		req := predictRequest(t, "protocols", "", x)
		change(req)
		return req
	}
	spec := func(model, signature string) *pb.ModelSpec {
		return &pb.ModelSpec{Name: model, SignatureName: signature}
	}
	task := func(model, signature, method string) *pb.InferenceTask {
		return &pb.InferenceTask{ModelSpec: spec(model, signature), MethodName: "tensorflow/serving/" + method}
	}
	tasks := func(tasks ...*pb.InferenceTask) proto.Message { return &pb.MultiInferenceRequest{Tasks: tasks} }
	regress := task("protocols", "regress", "regress")
	garbage := &pb.Input{Kind: &pb.Input_ExampleList{ExampleList: &pb.ExampleList{Examples: [][]byte{{0xff}}}}}
	for _, c := range []struct {
		code   codes.Code
		method string
		req    proto.Message
		want   string
	}{
		{codes.NotFound, "Predict", predictRequest(t, "none", "", nil), "Servable not found for request: Latest(none)"},
		{codes.NotFound, "Predict", changed(func(r *pb.PredictRequest) { r.ModelSpec.Version = &pb.Int64Value{} }), "Specific(protocols, 0)"},
		{codes.NotFound, "Predict", predictRequest(t, strings.Repeat("n", 1<<20), "", nil), "Servable not found"},
		{codes.FailedPrecondition, "Predict", predictRequest(t, "protocols", "none", x), `Serving signature key "none" not found.`},
		{codes.InvalidArgument, "Predict", &pb.PredictRequest{}, "Missing ModelSpec"},
		{codes.InvalidArgument, "Predict", raw([]byte{0x0a, 0x05}), "malformed"},
		{codes.InvalidArgument, "Predict", predictRequest(t, "protocols", "", nil), "input size does not match signature: 0!=1"},
		{codes.InvalidArgument, "Predict", predictRequest(t, "protocols", "", map[string]any{"z": 1}), "input tensor alias not found in signature: z"},
		{codes.InvalidArgument, "Predict", predictRequest(t, "protocols", "", map[string]any{"x": "a"}), "want float32[-1,1]"},
		{codes.InvalidArgument, "Predict", changed(func(r *pb.PredictRequest) { r.Inputs["x"] = []byte{8} }), "tensor parsing error: x"},
		{codes.InvalidArgument, "Predict", changed(func(r *pb.PredictRequest) { r.OutputFilter = []string{"z"} }), "output tensor alias not found in signature: z"},
		{codes.InvalidArgument, "Predict", changed(func(r *pb.PredictRequest) { r.OutputFilter = []string{"y", "y"} }), "duplicate output tensor alias: y"},
		{codes.InvalidArgument, "Regress", &pb.ExamplesRequest{ModelSpec: spec("protocols", "regress")}, "Input is empty"},
		{codes.InvalidArgument, "Regress", &pb.ExamplesRequest{ModelSpec: spec("protocols", "regress"), Input: garbage}, "Could not parse example"},
		{codes.InvalidArgument, "MultiInference", tasks(), "no tasks"},
		{codes.InvalidArgument, "MultiInference", tasks(regress, regress), "Duplicate evaluation of signature: regress"},
		{codes.InvalidArgument, "MultiInference", tasks(regress, task("other", "", "regress")), "the same model name"},
		{codes.Unimplemented, "MultiInference", tasks(task("protocols", "", "predict")), "Unsupported signature method_name"},
		{codes.InvalidArgument, "GetModelMetadata", &pb.GetModelMetadataRequest{ModelSpec: spec("protocols", "")}, "at least one metadata_field"},
		{codes.NotFound, "GetModelStatus", &pb.GetModelStatusRequest{ModelSpec: spec("none", "")}, "Could not find any versions of model none"},
		{codes.PermissionDenied, "HandleReloadConfigRequest", &pb.ReloadConfigRequest{}, "--allow_config_reload"},
	} {
		got := status.Convert(f.invoke(c.method, c.req, new(emptypb.Empty)))
		assert.Equal(t, c.code, got.Code(), got.Message())
		assert.Contains(t, got.Message(), c.want)
	}
}

func TestAnOutputFilterLeavesOutTheOtherOutputs(t *testing.T) {
	req := predictRequest(t, "protocols", "mixed", map[string]any{"words": []string{"abc"}, "flags": []bool{true}})
	req.OutputFilter = []string{"lengths"}
	var got pb.PredictResponse
	require.NoError(t, start(t, serving.Config{}, testModel("protocols")).invoke("Predict", req, &got))
	assert.Equal(t, map[string][]byte{"lengths": []byte("\x08\x03\x12\x04\x12\x02\x08\x01\x3a\x01\x03")}, got.Outputs) // int32[1], 3
}

func TestTheProgramsInterceptorsApplyAndCannotCrashTheServer(t *testing.T) {
	f := startWith(t, serving.Config{}, []grpc.ServerOption{grpc.UnaryInterceptor(
		func(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			switch info.FullMethod {
			case methodPath("Predict"):
				return nil, status.Error(codes.Unauthenticated, "who?")
			case methodPath("Regress"):
				panic("a bug")
			}
			return next(ctx, req)
		})}, testModel("affine"))
	assert.Equal(t, codes.Unauthenticated, status.Code(f.invoke("Predict", &pb.PredictRequest{}, new(emptypb.Empty))))
	assert.Equal(t, codes.Internal, status.Code(f.invoke("Regress", &pb.ExamplesRequest{}, new(emptypb.Empty))))
	assert.NoError(t, f.invoke("GetModelStatus", &pb.GetModelStatusRequest{ModelSpec: &pb.ModelSpec{Name: "affine"}}, new(emptypb.Empty)))
}

func TestClientsReloadTheConfigWhenAllowedTo(t *testing.T) {
	f := start(t, serving.Config{AllowConfigReload: true}, testModel("affine"))
	reload := func(configs ...*pb.ModelConfig) error {
		config := &pb.ModelServerConfig{ModelConfigList: &pb.ModelServerConfig_List{Config: configs}}
		return f.invoke("HandleReloadConfigRequest", &pb.ReloadConfigRequest{Config: config}, new(pb.ReloadConfigResponse))
	}
	other := &pb.ModelConfig{Name: "other", BasePath: testModel("affine").Dir, ModelPlatform: "tensorflow"}
	assert.Equal(t, codes.InvalidArgument, status.Code(reload(other, other)))
	f.awaitStatus("affine", "1 AVAILABLE")
	require.NoError(t, reload(other))
	assert.EqualValues(t, 1, f.answeredBy(serving.Target{Model: "other"}))
	f.awaitStatus("affine", "1 END")
}

func TestTheServerIsReadyOnceEveryModelHasHadAVersion(t *testing.T) {
	f := start(t, serving.Config{Poll: tick})
	assertReady := func(want bool) {
		t.Helper()
		code, _ := f.ask("/readyz", "")
		health, err := healthpb.NewHealthClient(f.conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		assert.Equal(t, [2]bool{want, want}, [2]bool{code == 200, health.Status == healthpb.HealthCheckResponse_SERVING})
		code, _ = f.ask("/healthz", "")
		assert.Equal(t, 200, code)
	}
	assertReady(false)
	late := serving.Model{Name: "late", Dir: t.TempDir()}
	require.ErrorIs(t, f.SetModels(t.Context(), testModel("affine"), late), serving.ErrNotReady)
	assertReady(false)
	addVersion(t, late.Dir, 1, "affine", nil)
	require.NoError(t, f.Wait(t.Context()))
	assertReady(true)
	require.ErrorIs(t, f.SetModels(t.Context(), late, serving.Model{Name: "broken", Dir: t.TempDir()}), serving.ErrNotReady)
	assertReady(true)
	require.NoError(t, f.Close())
	assertReady(false)
}
