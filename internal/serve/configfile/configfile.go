package configfile

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/serve/catalog"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// read words a parse error as TF Serving does, since scripts look for that.
func read(path, protoPackage string, into proto.Message) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
		err = prototext.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("Invalid protobuf file: '%s': Error parsing text-format %s.%s: %w", //nolint:staticcheck // the capital is TF Serving's
			path, protoPackage, into.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
}

const servingPackage = "tensorflow.serving"

// Models reads a ModelServerConfig.
func Models(path string) ([]catalog.Source, error) {
	config := new(servingpb.ModelServerConfig)
	if err := read(path, servingPackage, config); err != nil {
		return nil, err
	}
	sources, err := Sources(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, statuses.Of(err).Message)
	}
	return sources, nil
}

// Sources refuses a config with no list, which is what a file looks like while it is rewritten.
func Sources(config *servingpb.ModelServerConfig) (sources []catalog.Source, err error) {
	if config.GetModelConfigList() == nil {
		return nil, statuses.Invalidf("the config has no model_config_list, which is the only kind supported")
	}
	for _, m := range config.ModelConfigList.Config {
		policy := m.ModelVersionPolicy
		switch {
		case cmp.Or(m.ModelPlatform, "tensorflow") != "tensorflow" || m.ModelType == servingpb.ModelConfig_OTHER:
			return nil, statuses.Invalidf("model %q: the only model_platform supported is \"tensorflow\"", m.Name)
		case m.LoggingConfig != nil:
			return nil, errs.Statusf(errs.Unimplemented, "model %q: logging_config is not supported: requests cannot be logged", m.Name)
		case policy.GetSpecific() != nil && len(policy.GetSpecific().Versions) == 0:
			return nil, statuses.Invalidf("model %q: the specific policy names no versions", m.Name)
		}
		sources = append(sources, catalog.Source{
			Name: m.Name, Dir: m.BasePath, Labels: m.VersionLabels,
			Latest: int(policy.GetLatest().GetNumVersions()), All: policy.GetAll() != nil, Specific: policy.GetSpecific().GetVersions(),
		})
	}
	return sources, nil
}

// Batching reads BatchingParameters. unused names those of them that make no difference here.
func Batching(path string) (config *batch.Config, unused []string, err error) {
	p := new(servingpb.BatchingParameters)
	if err := read(path, servingPackage, p); err != nil {
		return nil, nil, err
	}
	size, micros, batches := p.MaxBatchSize.GetValue(), p.BatchTimeoutMicros.GetValue(), p.MaxEnqueuedBatches.GetValue()
	if p.EnableLargeBatchSplitting.GetValue() {
		size = cmp.Or(p.MaxExecutionBatchSize.GetValue(), size)
	}
	if min(size, micros, batches) < 0 || max(size, micros) > math.MaxInt32 {
		return nil, nil, fmt.Errorf("%s: sizes and times must be from 0 to %d", path, math.MaxInt32)
	}
	const defaultSize = 1000 // TF Serving's
	config = &batch.Config{
		MaxSize: int(size), Wait: time.Duration(micros) * time.Microsecond,
		MaxWaiting:   int(min(min(batches, math.MaxInt32)*cmp.Or(size, defaultSize), math.MaxInt32)),
		AllowedSizes: lists.Map(p.AllowedBatchSizes, func(n int64) int { return int(n) }),
	}
	for name, set := range map[string]bool{
		"num_batch_threads": p.NumBatchThreads != nil, "thread_pool_name": p.ThreadPoolName != nil, "pad_variable_length_inputs": p.PadVariableLengthInputs,
	} {
		if set {
			unused = append(unused, name)
		}
	}
	return config, unused, nil
}

// DefaultMetricsPath is TF Serving's.
const DefaultMetricsPath = "/monitoring/prometheus/metrics"

// MetricsPath reads a MonitoringConfig, and returns "" if it turns Prometheus off.
func MetricsPath(path string) (string, error) {
	config := new(servingpb.MonitoringConfig)
	if err := read(path, servingPackage, config); err != nil || !config.PrometheusConfig.GetEnable() {
		return "", err
	}
	return "/" + strings.TrimPrefix(cmp.Or(config.PrometheusConfig.Path, DefaultMetricsPath), "/"), nil
}

// TLS reads an SSLConfig.
func TLS(path string) (*tls.Config, error) {
	ssl := new(servingpb.SSLConfig)
	if err := read(path, servingPackage, ssl); errors.Is(err, proto.Error) { // which may quote the key
		return nil, fmt.Errorf("Invalid protobuf file: '%s': want server_key, server_cert and custom_ca as quoted PEM, and client_verify", path) //nolint:staticcheck // as in read
	} else if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair([]byte(ssl.ServerCert), []byte(ssl.ServerKey))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	if ssl.ClientVerify {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
		if !config.ClientCAs.AppendCertsFromPEM([]byte(ssl.CustomCa)) {
			return nil, fmt.Errorf("%s: client_verify needs a certificate in custom_ca", path)
		}
	}
	return config, nil
}

// Session reads a ConfigProto, and returns it serialized.
func Session(path string) ([]byte, error) {
	config := new(tfpb.ConfigProto)
	if err := read(path, "tensorflow", config); errors.Is(err, proto.Error) {
		return nil, fmt.Errorf("%w; only the fields for threads, devices, GPU memory and timeouts are supported", err)
	} else if err != nil {
		return nil, err
	}
	return proto.Marshal(config)
}
