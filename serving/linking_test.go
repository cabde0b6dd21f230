package serving_test

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestNoProtobufNameOfTensorFlowsIsRegistered(t *testing.T) {
	protoregistry.GlobalFiles.RangeFiles(func(file protoreflect.FileDescriptor) bool {
		assert.NotRegexp(t, `^(tensorflow|tsl|xla)`, file.Package())
		assert.NotRegexp(t, `^(tensorflow|tsl|xla)`, file.Path())
		return true
	})
}

func TestAProgramThatDoesNotServeLinksNoGRPCOrPrometheus(t *testing.T) {
	linked, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "../tf", "../batch", "./restjson").Output()
	require.NoError(t, err)
	require.Contains(t, string(linked), "tensorbridge/cbridge")
	assert.NotRegexp(t, `grpc|prometheus|servingpb|net/http`, string(linked))
}
