package rpc

import (
	"cmp"
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/serve/configfile"
	"github.com/tensorbridge/tensorbridge/internal/serve/front"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	pb "github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

// The services' names on the wire.
const (
	PredictionService = "tensorflow.serving.PredictionService"
	ModelService      = "tensorflow.serving.ModelService"
)

// Services answers both.
type Services struct {
	*front.Front
	AllowReload bool
}

// Register adds both services to a server.
func (s *Services) Register(server grpc.ServiceRegistrar) {
	server.RegisterService(&grpc.ServiceDesc{ServiceName: PredictionService, HandlerType: (*any)(nil), Methods: []grpc.MethodDesc{
		method(PredictionService, "Predict", "predict", predict),
		method(PredictionService, "Classify", "classify", classify),
		method(PredictionService, "Regress", "regress", regress),
		method(PredictionService, "MultiInference", "multi_inference", multiInference),
		method(PredictionService, "GetModelMetadata", "metadata", metadata),
	}}, s)
	server.RegisterService(&grpc.ServiceDesc{ServiceName: ModelService, HandlerType: (*any)(nil), Methods: []grpc.MethodDesc{
		method(ModelService, "GetModelStatus", "status", modelStatus),
		method(ModelService, "HandleReloadConfigRequest", "reload", s.reload),
	}}, s)
}

// message is a pointer to T that is a protobuf message.
type message[T any] interface {
	*T
	proto.Message
}

// method does what generated code would, inside a front.Request.
func method[T any, M message[T]](service, name, label string, handle func(context.Context, *front.Request, M) (any, error)) grpc.MethodDesc {
	fullName := "/" + service + "/" + name
	serve := func(services any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (response any, err error) {
		r := services.(*Services).Begin("grpc", label)
		defer r.Release()
		handler := func(ctx context.Context, req any) (any, error) {
			response, err := handle(ctx, r, req.(M))
			return response, forClient(err)
		}
		recorded := r.Handle(func() error {
			req := M(new(T))
			switch err = forClient(receive(ctx, decode, req, &r.Share)); {
			case err == nil && intercept != nil:
				response, err = intercept(ctx, req, &grpc.UnaryServerInfo{Server: services, FullMethod: fullName}, handler)
			case err == nil:
				response, err = handler(ctx, req)
			}
			return forRecord(err)
		})
		return answerOf(ctx, response), cmp.Or(err, forClient(recorded)) // the second is for a panic
	}
	return grpc.MethodDesc{MethodName: name, Handler: serve}
}

// forClient leaves grpc-go's own errors as they are.
func forClient(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	s := statuses.Of(err)
	return status.Error(codes.Code(s.Code), s.Message)
}

func forRecord(err error) error {
	if err == nil {
		return nil
	}
	s := status.Convert(err)
	return &tf.StatusError{Code: tf.Code(s.Code()), Message: s.Message()}
}

// using is front.Request.Use for a function with a result.
func using[T any](r *front.Request, spec *pb.ModelSpec, fn func(*servable.Version) (T, error)) (result T, err error) {
	err = r.Use(spec, func(v *servable.Version) error {
		result, err = fn(v)
		return err
	})
	return result, err
}

func predict(ctx context.Context, r *front.Request, req *pb.PredictRequest) (any, error) {
	return using(r, req.ModelSpec, func(v *servable.Version) (any, error) { return v.Predict(ctx, req, &r.Share) })
}

func infer(ctx context.Context, r *front.Request, method string, req *pb.ExamplesRequest) (*pb.InferenceResult, error) {
	return using(r, req.ModelSpec, func(v *servable.Version) (*pb.InferenceResult, error) { return v.Infer(ctx, method, req, &r.Share) })
}

func classify(ctx context.Context, r *front.Request, req *pb.ExamplesRequest) (any, error) {
	result, err := infer(ctx, r, servable.ClassifyMethod, req)
	return &pb.ClassificationResponse{ModelSpec: result.GetModelSpec(), Result: result.GetClassificationResult()}, err
}

func regress(ctx context.Context, r *front.Request, req *pb.ExamplesRequest) (any, error) {
	result, err := infer(ctx, r, servable.RegressMethod, req)
	return &pb.RegressionResponse{ModelSpec: result.GetModelSpec(), Result: result.GetRegressionResult()}, err
}

func multiInference(ctx context.Context, r *front.Request, req *pb.MultiInferenceRequest) (any, error) {
	if len(req.Tasks) == 0 {
		return nil, statuses.Invalidf("the request has no tasks")
	}
	return using(r, req.Tasks[0].GetModelSpec(), func(v *servable.Version) (any, error) { return v.MultiInference(ctx, req, &r.Share) })
}

func metadata(_ context.Context, r *front.Request, req *pb.GetModelMetadataRequest) (any, error) {
	const field = "signature_def"
	if len(req.MetadataField) == 0 {
		return nil, statuses.Invalidf("GetModelMetadataRequest must specify at least one metadata_field")
	}
	for _, name := range req.MetadataField {
		if name != field {
			return nil, statuses.Invalidf("Metadata field %.200s is not supported", name)
		}
	}
	return using(r, req.ModelSpec, func(v *servable.Version) (any, error) {
		signatures, err := v.Signatures()
		if err != nil {
			return nil, err
		}
		packed := &pb.GetModelMetadataResponse_Any{TypeUrl: "type.googleapis.com/tensorflow.serving.SignatureDefMap"}
		packed.Value, err = proto.MarshalOptions{Deterministic: true}.Marshal(signatures)
		return &pb.GetModelMetadataResponse{ModelSpec: v.Spec(""), Metadata: map[string]*pb.GetModelMetadataResponse_Any{field: packed}}, err
	})
}

func modelStatus(_ context.Context, r *front.Request, req *pb.GetModelStatusRequest) (any, error) {
	versions, err := r.Status(req.ModelSpec)
	return &pb.GetModelStatusResponse{ModelVersionStatus: versions}, err
}

func (s *Services) reload(ctx context.Context, _ *front.Request, req *pb.ReloadConfigRequest) (any, error) {
	if !s.AllowReload {
		return nil, errs.Statusf(tf.PermissionDenied,
			"reloading the config over gRPC would let any client load any folder, so it is off: see --allow_config_reload")
	}
	sources, err := configfile.Sources(req.Config)
	if err != nil {
		return nil, err
	}
	return &pb.ReloadConfigResponse{Status: &pb.StatusProto{}}, s.Catalog.Set(ctx, sources)
}
