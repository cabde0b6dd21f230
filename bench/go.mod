module github.com/tensorbridge/tensorbridge/bench

go 1.26.0

require (
	github.com/galeone/tensorflow/tensorflow/go v0.0.0-20221023090153-6b7fa0680c3e
	github.com/galeone/tfgo v0.0.0-20230715013254-16113111dc99
	github.com/stretchr/testify v1.12.1
	github.com/tensorbridge/tensorbridge v0.0.0
	github.com/yalue/onnxruntime_go v1.38.1
	google.golang.org/grpc v1.86.0
	google.golang.org/protobuf v1.36.12
)

require (
	github.com/bep/imagemeta v1.1.0 // indirect
	github.com/google/pprof v0.0.0-20261213200306-ca7c90aa472b // indirect
	github.com/klauspost/compress v1.20.5 // indirect
	golang.org/x/mod v0.44.0 // indirect
	golang.org/x/net v0.60.0 // indirect
	golang.org/x/text v0.44.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459 // indirect
)

require (
	github.com/agnivade/levenshtein v1.2.2 // indirect
	github.com/tensorbridge/tensorbridge/tfgocompat v0.0.0
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/tensorbridge/tensorbridge => ../

replace github.com/tensorbridge/tensorbridge/tfgocompat => ../tfgocompat
