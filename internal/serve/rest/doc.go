// Package rest is TF Serving's REST API, as an http.Handler.
package rest
