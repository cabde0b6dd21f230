// Package tfpb is the generated code for tfpb.proto.
package tfpb

//go:generate protoc --proto_path=../.. --go_out=../.. --go_opt=paths=source_relative internal/tfpb/tfpb.proto
