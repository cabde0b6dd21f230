//go:build python

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

func TestTFServingsOwnClientGetsPythonsAnswers(t *testing.T) {
	dir := t.TempDir()
	socket, descriptors := filepath.Join(dir, "s"), filepath.Join(dir, "descriptors")
	s := launch(t, models+"protocols", "--allow_config_reload", "--grpc_socket_path", socket)
	s.await(listening)
	go func() {
		for s.log.Scan() { // so that the pipe never fills
		}
	}()
	output, err := exec.Command(os.Getenv("TENSORBRIDGE_PYTHON"), "../../scripts/serving_client.py", models, s.grpc, socket, descriptors).CombinedOutput()
	require.NoError(t, err, "%s", output)

	// A generated Go client registers these same files when it starts, and a clash of names would panic.
	serialized, err := os.ReadFile(descriptors)
	require.NoError(t, err)
	var set descriptorpb.FileDescriptorSet
	require.NoError(t, proto.Unmarshal(serialized, &set))
	for _, description := range set.File {
		if _, err := protoregistry.GlobalFiles.FindFileByPath(description.GetName()); err == nil && description.GetPackage() == "google.protobuf" {
			continue
		}
		file, err := protodesc.NewFile(description, protoregistry.GlobalFiles)
		require.NoError(t, err)
		require.NoError(t, protoregistry.GlobalFiles.RegisterFile(file))
	}
	message := func(name protoreflect.FullName, text string) proto.Message {
		found, err := protoregistry.GlobalFiles.FindDescriptorByName("tensorflow.serving." + name)
		require.NoError(t, err)
		m := dynamicpb.NewMessage(found.(protoreflect.MessageDescriptor))
		require.NoError(t, prototext.Unmarshal([]byte(text), m))
		return m
	}
	conn, err := grpc.NewClient(s.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(t, err)
	defer conn.Close()
	got := message("PredictResponse", "")
	require.NoError(t, conn.Invoke(t.Context(), "/tensorflow.serving.PredictionService/Predict",
		message("PredictRequest", `model_spec { name: "protocols" } inputs { key: "x" value { dtype: DT_FLOAT float_val: 2 } }`), got))
	assert.True(t, proto.Equal(message("PredictResponse", `outputs { key: "y" value { dtype: DT_FLOAT tensor_shape {} float_val: 3 } }
		model_spec { name: "protocols" version { value: 1 } signature_name: "serving_default" }`), got), got)
}
