package rpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/proto"
)

// RegisterHealth adds gRPC's health service, and guards it: its requests can be as large as any.
func (g *Guard) RegisterHealth(server grpc.ServiceRegistrar, statuses *health.Server) {
	g.hasHealth.Store(true)
	healthpb.RegisterHealthServer(server, healthService{statuses})
}

type healthService struct{ *health.Server }

func (h healthService) Check(ctx context.Context, req *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	arrived(ctx, proto.Size(req))
	return h.Server.Check(ctx, req)
}

func (h healthService) List(ctx context.Context, req *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	arrived(ctx, proto.Size(req))
	return h.Server.List(ctx, req)
}

// Watch gives all unknown services one name, since grpc-go keeps each name for good.
func (h healthService) Watch(req *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	service := req.Service
	if _, err := h.Check(stream.Context(), req); err != nil {
		service = "unknown"
	}
	req.Reset() // it lives as long as the stream
	req.Service = service
	return h.Server.Watch(req, stream)
}
