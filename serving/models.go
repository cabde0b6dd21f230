package serving

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/serve/catalog"
	"github.com/tensorbridge/tensorbridge/internal/serve/configfile"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/tf"
)

// ErrNotReady reports a model that has no version to serve. Its folder is still watched.
var ErrNotReady = catalog.ErrNotReady

// SetModels makes these the models that come from folders, and watches the folders
// from then on. New versions load before old ones go, so no request fails.
//
// It returns when each model has been tried once, or ctx ends. If one has nothing
// to serve, the error matches [ErrNotReady]. An invalid list changes nothing.
func (s *Server) SetModels(ctx context.Context, models ...Model) error {
	return wrap(s.front.Catalog.Set(ctx, lists.Map(models, func(m Model) catalog.Source { return catalog.Source(m) })), "set models")
}

// WatchConfigFile is [Server.SetModels] for TF Serving's model config file. Unless the
// first reading is refused, it reads the file again at each positive interval, until ctx
// ends or the Server is closed. A later fault in the file is logged, and changes nothing.
func (s *Server) WatchConfigFile(ctx context.Context, path string, interval time.Duration) error {
	var applied []catalog.Source
	apply := func(always bool) error {
		sources, err := configfile.Models(path)
		if err != nil || !always && reflect.DeepEqual(sources, applied) {
			return err
		}
		if err = s.front.Catalog.Set(ctx, sources); err == nil || errors.Is(err, ErrNotReady) {
			applied = sources
		}
		return err
	}
	err := apply(true)
	if interval > 0 && (err == nil || errors.Is(err, ErrNotReady)) {
		go s.poll(ctx, interval, func() error { return apply(false) })
	}
	return wrap(err, "apply config")
}

func (s *Server) poll(ctx context.Context, interval time.Duration, apply func() error) {
	ticks := time.Tick(interval)
	for logged := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-s.front.Catalog.Closed():
			return
		case <-ticks:
		}
		err := apply()
		if err != nil && err.Error() != logged {
			s.front.Log.Error("cannot apply the model config in full", "error", err)
		}
		logged = fmt.Sprint(err)
	}
}

// Wait returns when every model has a version to serve. It fails with [ErrNotReady]
// if ctx ends first, or if a model's retries are used up.
func (s *Server) Wait(ctx context.Context) error { return wrap(s.front.Catalog.Wait(ctx), "wait") }

// Add warms up a model that the program has made or loaded, and serves it in place of any
// earlier version of that name. It does not optimize m. The Server owns m, and closes it on error too.
func (s *Server) Add(ctx context.Context, name string, version int64, m *tf.Model) error {
	return wrap(s.front.Catalog.Add(ctx, name, version, m), "add "+name)
}

// Remove stops serving a model, which is freed when its last request has ended.
func (s *Server) Remove(ctx context.Context, name string) error {
	return wrap(s.front.Catalog.Remove(ctx, name), "remove "+name)
}

// Target says what to call.
type Target struct {
	Model string
	// With neither of these, it is the latest version.
	Version *int64
	Label   string
	// Signature is empty for the default one.
	Signature string
}

func (t Target) spec() *servingpb.ModelSpec {
	spec := &servingpb.ModelSpec{Name: t.Model}
	if t.Version != nil {
		spec.Version = &servingpb.Int64Value{Value: *t.Version}
	} else if t.Label != "" {
		spec.VersionLabel = &t.Label
	}
	return spec
}

// Predict calls a model as a request would, in the same batches and metrics, and says
// which version answered. Its errors are those of [tf.Signature.Call]. A missing model
// or version is a [*tf.StatusError] with the code NotFound, and a full server one with Unavailable.
func (s *Server) Predict(ctx context.Context, target Target, in tf.Tensors) (out tf.Tensors, version int64, err error) {
	r := s.front.Begin("go", "predict")
	err = r.Handle(func() error {
		return r.Use(target.spec(), func(v *servable.Version) error {
			key, _ := v.Find(target.Signature)
			call, err := v.Call(key, nil)
			if version = v.Number; err == nil {
				out, err = call.Run(ctx, in)
			}
			return err
		})
	})
	return out, version, wrap(err, "predict")
}

// Use calls fn with the target's version, which stays loaded until fn returns, and must
// not be closed or kept. The error from fn is returned as it is.
func (s *Server) Use(target Target, fn func(m *tf.Model, version int64) error) error {
	return s.front.Catalog.Use(target.spec(), func(v *servable.Version) error { return fn(v.Model, v.Number) })
}

// VersionStatus is the state of one version of a model.
type VersionStatus struct {
	Version int64
	State   string // LOADING, AVAILABLE, UNLOADING or END, as in TF Serving
	Err     error  // why it last failed to load, as a [*tf.StatusError], or nil
}

// Status lists a model's versions from the highest, with up to 32 that have ended.
func (s *Server) Status(name string) []VersionStatus {
	versions, _ := s.front.Catalog.Status(&servingpb.ModelSpec{Name: name}) // fails only if there are none
	return lists.Map(versions, func(v *servingpb.ModelVersionStatus) VersionStatus {
		status := VersionStatus{Version: v.Version, State: v.State.String()}
		if v.Status.ErrorCode != 0 {
			status.Err = &tf.StatusError{Code: tf.Code(v.Status.ErrorCode), Message: v.Status.ErrorMessage}
		}
		return status
	})
}
