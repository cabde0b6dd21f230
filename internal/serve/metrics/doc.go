// Package metrics is what a server tells Prometheus. No label's value comes from a request.
package metrics
