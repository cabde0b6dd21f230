package tf_test

import (
	"context"
	"io"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

func TestNoMethodOfANilOrZeroValuePanics(t *testing.T) {
	arguments := map[reflect.Type]any{
		reflect.TypeFor[context.Context]():                   t.Context(),
		reflect.TypeFor[io.Writer]():                         io.Discard,
		reflect.TypeFor[string]():                            filepath.Join(t.TempDir(), "name"),
		reflect.TypeFor[[]string]():                          []string{"y"},
		reflect.TypeFor[*tensor.Tensor]():                    tensor.Scalar(1.0),
		reflect.TypeFor[*tf.Graph]():                         weightGraph(t, "", 1),
		reflect.TypeFor[func(*tf.Model, tf.Version) error](): func(*tf.Model, tf.Version) error { return nil },
	}
	for _, zero := range []any{
		new(tf.Builder), new(tf.Devices), new(tf.Func[struct{}, struct{}]), new(tf.Graph), new(tf.GraphContext),
		new(tf.Holder), new(tf.Model), new(tf.Session), new(tf.Signature), tf.Operation{}, tf.Output{},
	} {
		for _, receiver := range []reflect.Value{reflect.ValueOf(zero), reflect.Zero(reflect.TypeOf(zero))} {
			for method, bound := range receiver.Methods() {
				var in []reflect.Value
				for parameter := range bound.Type().Ins() {
					if argument, ok := arguments[parameter]; ok {
						in = append(in, reflect.ValueOf(argument))
					} else {
						in = append(in, reflect.Zero(parameter))
					}
				}
				call, name := bound.Call, receiver.Type().String()+"."+method.Name
				if bound.Type().IsVariadic() {
					call = bound.CallSlice
				}
				assert.NotPanics(t, func() {
					for _, out := range call(in) {
						if out.Type() == reflect.TypeFor[error]() {
							assert.Equal(t, method.Name == "Close", out.IsNil(), "%s: %v", name, out)
						}
					}
				}, name)
			}
		}
	}
}
