package main

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/internal/serve/configfile"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tf"
)

const (
	defaultGRPCPort = 8500
	defaultRESTPort = 8501
)

// serveFlags are tensorflow_model_server's, in its spelling, and a few of our own.
type serveFlags struct {
	set         *pflag.FlagSet
	interactive bool // MODEL was given, so a fault in it is not waited out
	version     bool

	name, basePath, modelConfig                string
	configPoll, poll, retryMicros, restTimeout int64
	retries, warmUpRepeats                     int
	warmUp, optimize, batching                 bool
	batchingFile                               string
	plain                                      serving.Config // the fields that a flag sets as it is

	host, socket, channelArguments, tlsFile, monitoringFile string
	port, restPort                                          uint16
	cors, health                                            bool

	tags, sessionFile                   string
	opLibraries                         []string
	threads, intraThreads, interThreads int
	gpuFraction                         float64
}

// foreignFlag is one of TF Serving's that sets nothing here. Its default gives its type.
type foreignFlag struct {
	name  string
	value any
	note  string
}

const (
	threadsAdapt = "threads follow the load"
	noLite       = "TensorFlow Lite"
)

// ignoredFlags are accepted, with a line in the log that says why they are not needed.
var ignoredFlags = []foreignFlag{
	{"rest_api_num_threads", 0, threadsAdapt},
	{"grpc_max_threads", 0, threadsAdapt},
	{"num_load_threads", 0, threadsAdapt},
	{"num_unload_threads", 0, threadsAdapt},
	{"thread_pool_factory_config_file", "", threadsAdapt},
	{"flush_filesystem_caches", false, "local files need no cache"},
	{"remove_unused_fields_from_bundle_metagraph", false, "they are never kept"},
	{"xla_cpu_compilation_enabled", false, "XLA is always available"},
	{"xla_gpu_compilation_enabled", false, "XLA is always available"},
	{"num_tflite_pools", 0, "there is no " + noLite},
	{"num_tflite_interpreters_per_pool", 0, "there is no " + noLite},
	{"skip_initialize_tpu", false, "there is no TPU"},
}

// refusedFlags ask for something that is lacking, unless they are false or empty.
var refusedFlags = []foreignFlag{
	{"prefer_tflite_model", false, noLite},
	{"platform_config_file", "", "platforms to configure: use the flags for batching, threads and warm-up"},
	{"use_alts_credentials", false, "ALTS: use --ssl_config_file"},
	{"enable_profiler", false, "profiler service"},
	{"mixed_precision", "", "rewriting to mixed precision: export the model in that precision"},
}

func (f *serveFlags) addTo(set *pflag.FlagSet) {
	f.set, set.SortFlags = set, false
	c := &f.plain
	set.StringVar(&f.host, "host", "127.0.0.1", "listen on this `ADDRESS`; 0.0.0.0 is every one, and there is no authentication")
	set.Uint16Var(&f.port, "port", defaultGRPCPort, "the `PORT` for gRPC; 0 turns it off")
	set.Uint16Var(&f.restPort, "rest_api_port", 0, "the `PORT` for REST; 0 turns it off (default 8501 with MODEL)")
	set.StringVar(&f.socket, "grpc_socket_path", "", "serve gRPC on a Unix socket at this `PATH` too")

	set.StringVar(&f.name, "model_name", "default", "the model's `NAME`; with MODEL, the default is its folder's")
	set.StringVar(&f.basePath, "model_base_path", "", "serve this `FOLDER`, and wait for it if it has no version yet")
	set.StringVar(&f.modelConfig, "model_config_file", "", "serve the models in this ModelServerConfig `FILE`, in place of those two")
	set.Int64Var(&f.configPoll, "model_config_file_poll_wait_seconds", 0, "read that file again every `N` seconds")
	set.Int64Var(&f.poll, "file_system_poll_wait_seconds", 1, "look for new versions every `N` seconds; 0 looks once")
	set.IntVar(&f.retries, "max_num_load_retries", 5, "try a version that fails `N` more times, and whenever its files change")
	set.Int64Var(&f.retryMicros, "load_retry_interval_micros", time.Minute.Microseconds(), "wait `N` microseconds between those tries")
	set.BoolVar(&c.EarlyLabels, "allow_version_labels_for_unavailable_models", false, "accept a label for a version that is not there yet")
	set.BoolVar(&c.AllowConfigReload, "allow_config_reload", false, "let gRPC clients replace the config, and so load any folder")
	set.StringVar(&f.tags, "saved_model_tags", "", "load the graph with exactly these `TAGS` (default: serve, or the only graph)")
	set.StringVar(&f.tags, "tags", "", "the same `TAGS`, as run spells the flag")
	set.StringArrayVar(&f.opLibraries, "op-library", nil, "load custom ops from this `FILE` first; can be repeated")
	set.BoolVar(&f.warmUp, "enable_model_warmup", true, "run each version's warm-up requests before it serves")
	set.IntVar(&f.warmUpRepeats, "num_request_iterations_for_warmup", 1, "run each of them `N` times")
	set.BoolVar(&f.optimize, "enable_optimization", true, "optimize each version, with its warm-up requests as samples")

	set.BoolVar(&f.batching, "enable_batching", false, "join concurrent requests into batches")
	set.StringVar(&f.batchingFile, "batching_parameters_file", "", "read BatchingParameters from this `FILE`")
	set.BoolVar(&c.PerModelBatching, "enable_per_model_batching_parameters", false, "prefer a version's own batching_params.pbtxt")

	set.Int64Var(&f.restTimeout, "rest_api_timeout_in_ms", 30000, "end a REST request's call after `N` milliseconds; 0 never does")
	set.BoolVar(&f.cors, "rest_api_enable_cors_support", false, "let pages of any origin call the REST API")
	set.BoolVar(&c.CheckMethodNames, "enable_signature_method_name_check", false, "hold classify and regress to signatures of those methods")
	set.BoolVar(&c.TensorContent, "enable_serialization_as_tensor_content", false, "answer gRPC's Predict in tensor_content")
	set.BoolVar(&f.health, "enable_grpc_healthcheck_service", true, "serve gRPC's health service")
	set.StringVar(&f.channelArguments, "grpc_channel_arguments", "", "set gRPC's `KEY=VALUE,...`")
	set.StringVar(&f.tlsFile, "ssl_config_file", "", "serve gRPC over TLS, by this SSLConfig `FILE`")
	set.StringVar(&f.monitoringFile, "monitoring_config_file", "", "move or turn off the metrics, by this MonitoringConfig `FILE`")

	set.Int64Var(&c.Limits.RequestBytes, "max_request_bytes", limits.DefaultRequestBytes, "refuse a request that is, or decodes to, more than `N` bytes")
	set.IntVar(&c.Limits.Requests, "max_requests_in_flight", limits.DefaultRequests, "refuse requests beyond `N` at once")
	set.Int64Var(&c.Limits.BytesInFlight, "max_bytes_in_flight", 0, "refuse requests beyond `N` bytes in all (default 512 MiB, or 4 requests)")
	set.DurationVar(&c.Limits.Transfer, "transfer_timeout", limits.DefaultTransfer, "drop a client that takes longer than this `DURATION` to send or to read")

	set.IntVar(&f.threads, "tensorflow_session_parallelism", 0, "set both of the next two to `N`")
	set.IntVar(&f.intraThreads, "tensorflow_intra_op_parallelism", 0, "split an op over `N` threads")
	set.IntVar(&f.interThreads, "tensorflow_inter_op_parallelism", 0, "run `N` ops side by side")
	set.Float64Var(&f.gpuFraction, "per_process_gpu_memory_fraction", 0, "use at most this `FRACTION` of each GPU's memory")
	set.StringVar(&f.sessionFile, "tensorflow_session_config_file", "", "read a ConfigProto from this `FILE`")
	set.BoolVar(&f.version, "version", false, "print the versions of tensorbridge and TensorFlow")

	for _, foreign := range slices.Concat(ignoredFlags, refusedFlags) {
		switch value := foreign.value.(type) {
		case bool:
			set.Bool(foreign.name, value, "")
		case int:
			set.Int(foreign.name, value, "")
		default:
			set.String(foreign.name, "", "")
		}
		set.Lookup(foreign.name).Hidden = true
	}
}

// duration clamps a count that would overflow.
func duration(n int64, unit time.Duration) time.Duration {
	return time.Duration(min(max(n, 0), math.MaxInt64/2/int64(unit))) * unit
}

// noneIfZero converts to serving.Config, where 0 is the default and a negative number is none.
func noneIfZero[T ~int | ~int64](n T) T { return cmp.Or(max(n, 0), -1) }

func (f *serveFlags) config(log *slog.Logger) (c serving.Config, err error) {
	for _, refused := range refusedFlags {
		if flag := f.set.Lookup(refused.name); flag.Value.String() != flag.DefValue {
			return c, usageErrorf("--%s is not supported: tensorbridge has no %s", refused.name, refused.note)
		}
	}
	for _, ignored := range ignoredFlags {
		if f.set.Changed(ignored.name) {
			log.Info("a flag has no effect", "flag", "--"+ignored.name, "reason", ignored.note)
		}
	}
	c = f.plain
	c.Logger, c.NoOptimization = log, !f.optimize
	c.Poll, c.RESTTimeout = noneIfZero(duration(f.poll, time.Second)), noneIfZero(duration(f.restTimeout, time.Millisecond))
	c.Retries, c.RetryInterval = noneIfZero(f.retries), duration(max(f.retryMicros, 1), time.Microsecond)
	if c.WarmUpRepeats = max(f.warmUpRepeats, 1); !f.warmUp {
		c.WarmUpRepeats = -1
	}
	if c.Batching, err = f.batchingConfig(log); err != nil {
		return c, err
	}
	c.Options, err = f.modelOptions()
	return c, err
}

func (f *serveFlags) batchingConfig(log *slog.Logger) (*batch.Config, error) {
	switch {
	case !f.batching && f.batchingFile != "":
		return nil, usageErrorf("--batching_parameters_file needs --enable_batching")
	case !f.batching:
		return nil, nil
	case f.batchingFile == "":
		return &batch.Config{}, nil
	}
	config, unused, err := configfile.Batching(f.batchingFile)
	if unused != nil {
		log.Info("batching parameters have no effect", "names", unused, "reason", "a batch runs on each core, and joins requests of equal shapes")
	}
	return config, err
}

func (f *serveFlags) modelOptions() ([]tf.Option, error) {
	if f.threads > 0 && f.intraThreads > 0 && f.interThreads > 0 {
		return nil, usageErrorf("give either --tensorflow_session_parallelism, or the intra-op and inter-op flags")
	}
	options := []tf.Option{tf.WithOpLibraries(f.opLibraries...)}
	if f.tags != "" {
		options = append(options, tf.WithTags(strings.Split(f.tags, ",")...))
	}
	if n := cmp.Or(f.intraThreads, f.threads); n > 0 {
		options = append(options, tf.WithIntraOpThreads(n))
	}
	if n := cmp.Or(f.interThreads, f.threads); n > 0 {
		options = append(options, tf.WithInterOpThreads(n))
	}
	if f.gpuFraction != 0 {
		options = append(options, tf.WithGPUMemory(f.gpuFraction, false))
	}
	if f.sessionFile == "" {
		return options, nil
	}
	session, err := configfile.Session(f.sessionFile)
	return append(options, tf.WithConfig(session)), err
}
