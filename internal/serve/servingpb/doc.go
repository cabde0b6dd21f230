// Package servingpb is the generated code for TF Serving's requests, model
// metadata and config files.
package servingpb

//go:generate protoc --proto_path=../../.. --go_out=../../.. --go_opt=paths=source_relative internal/serve/servingpb/requests.proto internal/serve/servingpb/metadata.proto internal/serve/servingpb/config.proto
