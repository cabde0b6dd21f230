package metrics

import (
	"context"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/internal/serve/limits"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
	"github.com/tensorbridge/tensorbridge/tf"
)

const prefix = "tensorbridge_"

// Metrics is a prometheus.Collector.
type Metrics struct {
	requests                               *prometheus.CounterVec
	latency, waiting, batchWait, batchRows *prometheus.HistogramVec
	all                                    []prometheus.Collector

	versions     func() map[string][]*servingpb.ModelVersionStatus
	versionState *prometheus.Desc
}

// New returns Metrics that ask the budget, and versions, at each scrape.
func New(budget *limits.Budget, versions func() map[string][]*servingpb.ModelVersionStatus) *Metrics {
	m := &Metrics{versions: versions}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		h := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: prefix + name, Help: help, Buckets: buckets}, labels)
		m.all = append(m.all, h)
		return h
	}
	gauge := func(name, help string, read func() int64) {
		m.all = append(m.all, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: prefix + name, Help: help}, func() float64 { return float64(read()) }))
	}
	m.requests = prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + "requests_total", Help: "Requests answered. Any code but OK is an error."},
		[]string{"model", "protocol", "method", "code"})
	m.all = append(m.all, m.requests)
	seconds := prometheus.ExponentialBuckets(125e-6, 2, 19) // up to 33
	m.latency = histogram("request_duration_seconds", "Time from a request's start until its answer is ready.", seconds, "model", "protocol", "method")
	m.waiting = histogram("call_wait_seconds", "Time that a call of a model waited for its turn.", seconds, "model")
	m.batchWait = histogram("batch_wait_seconds", "The longest that a call in a batch waited.", seconds, "model")
	m.batchRows = histogram("batch_rows", "Rows in a batch.", prometheus.ExponentialBuckets(1, 2, 12), "model")
	gauge("requests_in_flight", "Requests that have arrived whole and are not yet answered.", func() int64 { n, _ := budget.InFlight(); return n })
	gauge("request_bytes_in_flight", "Memory that requests and their answers hold.", func() int64 { _, n := budget.InFlight(); return n })
	gauge("native_objects", "Graphs, sessions, calls and tensors held in TensorFlow.", func() int64 { return tf.ReadStats().Objects })
	gauge("native_bytes", "Size of the tensors held in TensorFlow, apart from models' weights.", func() int64 { return tf.ReadStats().Bytes })
	gauge("abandoned_runs", "Runs whose callers have left, and which have not stopped yet.", func() int64 { return tf.ReadStats().AbandonedRuns })
	m.versionState = prometheus.NewDesc(prefix+"model_version", "1 for each version in a model's status.", []string{"model", "version", "state", "code"}, nil)
	return m
}

// Request counts a finished request. model is empty if it named none that the server has.
func (m *Metrics) Request(model, protocol, method string, code tf.Code, took time.Duration) {
	m.requests.WithLabelValues(model, protocol, method, statuses.Name(code)).Inc()
	m.latency.WithLabelValues(model, protocol, method).Observe(took.Seconds())
}

// Calls returns an observer for a model.
func (m *Metrics) Calls(model string) func(context.Context, tf.CallInfo) {
	waiting := m.waiting.WithLabelValues(model)
	return func(_ context.Context, call tf.CallInfo) { waiting.Observe(call.Waiting.Seconds()) }
}

// Batches returns an observer for a model's batchers.
func (m *Metrics) Batches(model string) func(batch.Info) {
	rows, waiting := m.batchRows.WithLabelValues(model), m.batchWait.WithLabelValues(model)
	return func(b batch.Info) {
		rows.Observe(float64(b.Rows))
		waiting.Observe(b.Waiting.Seconds())
	}
}

// Describe is prometheus.Collector's.
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, c := range m.all {
		c.Describe(descriptions)
	}
	descriptions <- m.versionState
}

// Collect is prometheus.Collector's.
func (m *Metrics) Collect(samples chan<- prometheus.Metric) {
	for _, c := range m.all {
		c.Collect(samples)
	}
	for model, versions := range m.versions() {
		for _, v := range versions {
			samples <- prometheus.MustNewConstMetric(m.versionState, prometheus.GaugeValue, 1, // a model's name is UTF-8, so it cannot fail
				model, strconv.FormatInt(v.Version, 10), v.State.String(), statuses.Name(tf.Code(v.Status.ErrorCode)))
		}
	}
}
