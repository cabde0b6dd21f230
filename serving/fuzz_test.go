package serving_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"

	pb "github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensormap"
	"github.com/tensorbridge/tensorbridge/variant"
)

func startForFuzzing(f *testing.F) *fixture {
	return start(f, serving.Config{Poll: -1, Limits: serving.Limits{RequestBytes: 1 << 20}},
		labelled("protocols"), testModel("elementwise"), testModel("maps"), testModel("affine"))
}

func FuzzNoRESTRequestGetsAServerError(f *testing.F) {
	s := startForFuzzing(f)
	f.Add("protocols/labels/stable:predict", `{"instances": [1.0, 2e0, NaN]}`)
	f.Add("protocols/versions/1:predict", `{"signature_name": "mixed", "inputs": {"words": ["a", {"b64": "AA=="}], "flags": [true, false]}}`)
	f.Add("protocols:predict", `{"signature_name": "split", "inputs": ["a b"]}`)
	f.Add("elementwise:predict", `{"instances": [{"a": [1, 2, 3], "b": [[1], [2], [3]]}]}`)
	f.Add("protocols:classify", `{"signature_name": "classify", "context": {"x": 2.0}, "examples": [{"word": "b", "shift": [1]}]}`)
	f.Add("protocols:regress", `{"signature_name": "regress", "examples": [{"x": 2.0}]}`)
	f.Add("protocols/metadata", "")
	f.Fuzz(func(t *testing.T, path, body string) {
		req, recorder := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
		if req.URL = (&url.URL{Path: "/v1/models/" + path}); body == "" {
			req.Method = http.MethodGet
		}
		s.ServeHTTP(recorder, req)
		require.Contains(t, []int{200, 400, 404, 413}, recorder.Code, recorder.Body)
		require.True(t, recorder.Code == http.StatusOK || json.Valid(recorder.Body.Bytes()), recorder.Body)
	})
}

// methods takes the place of a grpc.Server, which spares the fuzzer the network.
type methods struct {
	services any
	all      []grpc.MethodDesc
}

func (m *methods) RegisterService(service *grpc.ServiceDesc, services any) {
	m.services, m.all = services, append(m.all, service.Methods...)
}

func FuzzNoGRPCRequestGetsAServerError(f *testing.F) {
	var registered methods
	startForFuzzing(f).RegisterGRPC(&registered)
	m := tensormap.New()
	require.NoError(f, m.Set("a", tensor.Vector([]float32{1, 2})))
	encoded, err := variant.Encode(m)
	require.NoError(f, err)
	regress := &pb.ModelSpec{Name: "protocols", SignatureName: "regress"}
	for _, seed := range []proto.Message{
		repeated(100),
		predictRequest(f, "maps", "", map[string]any{"m": encoded, "key": "a"}),
		predictRequest(f, "elementwise", "", map[string]any{"a": []float32{1, 2, 3}, "b": [][]float32{{1, 2, 3}}}),
		predictRequest(f, "protocols", "mixed", map[string]any{"words": []string{"a"}, "flags": []bool{true}}),
		&pb.ExamplesRequest{ModelSpec: regress, Input: oneExample},
		&pb.ExamplesRequest{ModelSpec: &pb.ModelSpec{Name: "protocols", SignatureName: "classify"}, Input: oneExample},
		&pb.MultiInferenceRequest{Tasks: []*pb.InferenceTask{{ModelSpec: regress, MethodName: "tensorflow/serving/regress"}}, Input: oneExample},
		&pb.GetModelMetadataRequest{ModelSpec: regress, MetadataField: []string{"signature_def"}},
	} {
		data, err := proto.Marshal(seed)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, method := range registered.all {
			response, err := method.Handler(registered.services, t.Context(), func(into any) error {
				return proto.Unmarshal(data, protoadapt.MessageV2Of(into.(protoadapt.MessageV1)))
			}, nil)
			require.NotContains(t, []codes.Code{codes.Unknown, codes.Internal, codes.DataLoss, codes.Unavailable}, status.Code(err), err)
			if err == nil {
				_, err = proto.Marshal(response.(proto.Message))
				require.NoError(t, err)
			}
		}
	})
}
