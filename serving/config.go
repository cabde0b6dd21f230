package serving

import (
	"log/slog"
	"time"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tf"
)

// Config says how a [Server] loads models and answers requests. The zero value works.
type Config struct {
	// Options are those of [tf.LoadSavedModel], for models from folders.
	Options []tf.Option
	// NoOptimization loads versions as they were saved. By default each is optimized,
	// with its warm-up requests as the samples: see [tf.WithOptimization].
	NoOptimization bool
	// WarmUpRepeats is how often each request in a version's file
	// assets.extra/tf_serving_warmup_requests is run before it serves. The default
	// is once, and a negative number leaves the file unread.
	WarmUpRepeats int
	// Batching joins concurrent requests, for each signature that allows it. It is off if nil.
	Batching *batch.Config
	// PerModelBatching lets a version's file batching_params.pbtxt replace Batching.
	PerModelBatching bool

	// Poll is how often folders are looked at: by default each second, and never if negative.
	Poll time.Duration
	// A version that fails to load is tried again whenever its files change, and
	// otherwise Retries times, RetryInterval apart. The defaults are 5 and a minute,
	// and a negative Retries means none.
	Retries       int
	RetryInterval time.Duration
	// EarlyLabels accepts a label for a version that is neither served nor about to be.
	EarlyLabels bool

	// Limits bound what clients can take.
	Limits Limits
	// RESTTimeout bounds a REST request's call of a model: by default to 30 seconds,
	// and not at all if negative. A gRPC request brings its own deadline.
	RESTTimeout time.Duration
	// TensorContent answers gRPC's Predict in tensor_content, not in float_val and its like.
	TensorContent bool
	// CheckMethodNames holds classify and regress to signatures with those method names.
	CheckMethodNames bool
	// AllowConfigReload lets gRPC clients replace the models. Any client can then load
	// any folder, and a SavedModel is a program, so guard it with an interceptor.
	AllowConfigReload bool

	// Logger is [slog.Default] if nil.
	Logger *slog.Logger
}

// Limits bounds what requests can take. A zero field means the default.
type Limits struct {
	// RequestBytes bounds a request's body, once unzipped, and also the tensors that
	// it decodes to. The default is 128 MiB.
	RequestBytes int64
	// Requests bounds those that are at the models, running or waiting. The default is 4,096.
	Requests int
	// BytesInFlight bounds the bodies, tensors and answers of all requests together.
	// The default is 512 MiB, or four times RequestBytes if that is more.
	BytesInFlight int64
	// Transfer is how long a client has to send a request, and to read its answer.
	// The default is 30 seconds.
	Transfer time.Duration
}

// Model names a folder to serve.
type Model struct {
	Name string
	// Dir holds a folder for each version, named by its number. Or it is one
	// SavedModel, which is version 1.
	Dir string
	// At most one of these says which versions to serve. The default is the latest one.
	Latest   int
	All      bool
	Specific []int64
	// Labels are other names for versions. A label stays on its old version until
	// its new one has loaded, and keeps its version loaded.
	Labels map[string]int64
}
