// Package serving serves named, versioned models over TensorFlow Serving's REST
// and gRPC protocols, inside your own server.
//
// Make a [Server] with [New]. Give it models from folders with [Server.SetModels] or
// [Server.WatchConfigFile], or one that the program made with [Server.Add].
//
// # Answering
//
// A Server is an [net/http.Handler], and [Server.RegisterGRPC] adds it to a grpc.Server.
// Your middleware and interceptors apply as usual. [Server.Predict] calls the same
// models from Go, and package [github.com/tensorbridge/tensorbridge/serving/restjson]
// is the JSON codec, for handlers of your own.
//
// # Watching
//
// [Server.Metrics] is for a Prometheus registry, [Server.Status] lists a model's
// versions, and the log goes to [log/slog].
//
// docs/server.md has the protocols, the limits and the figures.
package serving
