package tfgocompat_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ourTypes turns the types of TensorFlow's Go binding into ours.
var ourTypes = strings.NewReplacer("*Scope", "*tf.Builder", "*tf.Operation", "tf.Output",
	"tf.DataType", "tensor.DType", "tf.Shape", "tensor.Shape", "tf.Tensor", "*tensor.Tensor")

type signature struct{ names, parameters, results []string }

func signaturesIn(t *testing.T, paths ...string) map[string]signature {
	found := map[string]signature{}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Name.IsExported() {
				found[f.Name.Name] = signatureOf(f.Type)
			}
		}
	}
	return found
}

func signatureOf(f *ast.FuncType) (s signature) {
	for _, field := range f.Params.List {
		kind := ourTypes.Replace(types.ExprString(field.Type))
		if strings.HasSuffix(kind, "tf.Output") {
			kind = "any"
		}
		for _, name := range field.Names {
			s.parameters = append(s.parameters, kind)
			if kind != "*tf.Builder" {
				s.names = append(s.names, strings.ToLower(strings.ReplaceAll(name.Name, "_", "")))
			}
		}
	}
	for _, field := range f.Results.List {
		s.results = append(s.results, ourTypes.Replace(types.ExprString(field.Type)))
	}
	return s
}

func TestOpsHaveTheSignaturesOfTensorFlowsOwnBinding(t *testing.T) {
	dir := must(exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "github.com/galeone/tensorflow/tensorflow/go/op").Output())
	theirs := signaturesIn(t, filepath.Join(strings.TrimSpace(string(dir)), "wrappers.go"))
	ours := signaturesIn(t, must(filepath.Glob("../ops/*.gen.go"))...)
	require.Greater(t, len(theirs), 2000)
	delete(theirs, "XlaCallModule") // TensorFlow has changed its attributes since
	for name, want := range theirs {
		got, ok := ours[name]
		require.True(t, ok, name)
		// An op may have gained its first options since.
		if n := len(want.parameters); len(got.parameters) == n+1 && got.names[n-1] == "optional" {
			got.names, got.parameters = got.names[:n-1], got.parameters[:n]
			want.names = append([]string{}, want.names...)
		}
		assert.Equal(t, want, got, name)
	}
}
