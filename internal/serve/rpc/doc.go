// Package rpc is TF Serving's PredictionService and ModelService, on grpc-go.
package rpc
