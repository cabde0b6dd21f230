package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

var servingFlag = flag.Bool("serving", false, "time tensorbridge serve beside two plain servers, in place of the tables; -run matches the model")

// servedModels end with one that only sums an image, so that the codec is the cost.
func servedModels() []loadedModel {
	models := slices.DeleteFunc(loadedModels(), func(m loadedModel) bool { return !slices.Contains([]string{"ranker", "lstm", "mlp"}, m.name) })
	return append(models, loadedModel{name: "pool", callers: 1, request: func(r *rand.Rand) tf.Tensors {
		return tf.Tensors{"x": oneRow(r.Float32, 224, 224, 3)}
	}})
}

// jsonRequest writes floats with the fewest digits that a float32 needs.
func jsonRequest(in tf.Tensors) []byte {
	nested := map[string]any{}
	for name, t := range in {
		nested[name] = must(t.Nested())
	}
	return httpRequest(predictPath, must(json.Marshal(map[string]any{"inputs": nested})))
}

func protoRequest(in tf.Tensors) *servingpb.PredictRequest {
	req := &servingpb.PredictRequest{ModelSpec: &servingpb.ModelSpec{Name: "m"}, Inputs: map[string][]byte{}}
	for name, t := range in {
		req.Inputs[name] = must(tensor.MarshalProto(t))
	}
	return req
}

// A remote is a server in another process, and what it answers to a request.
type remote struct {
	server
	answer func(a *answer, request int)
}

func (s *fixture) overREST(name, port string, requests [][]byte) remote {
	client := s.lightClient(port)
	return remote{server{name: name, serve: func(_ context.Context, i int) error {
		_, err := client.send(requests[i%len(requests)])
		return err
	}}, func(a *answer, i int) {
		var response struct{ Outputs any }
		check(json.Unmarshal(must(client.send(requests[i%len(requests)])), &response))
		keep(a, response.Outputs)
	}}
}

func (s *fixture) overGRPC(name, port string, requests []*servingpb.PredictRequest) remote {
	conn := opened(s, must(grpc.NewClient("127.0.0.1:"+port, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())))
	predict := func(ctx context.Context, i int, response *servingpb.PredictResponse) error {
		return conn.Invoke(ctx, "/tensorflow.serving.PredictionService/Predict", requests[i%len(requests)], response)
	}
	return remote{server{name: name, serve: func(ctx context.Context, i int) error {
		return predict(ctx, i, new(servingpb.PredictResponse))
	}}, func(a *answer, i int) {
		var response servingpb.PredictResponse
		check(predict(context.Background(), i, &response))
		for _, output := range response.Outputs {
			read(a, must(tensor.UnmarshalProto(output)))
		}
	}}
}

// remotes starts the servers, with tfgo's first, and checks that they agree.
func (m loadedModel) remotes(s *fixture, dir string) []server {
	requests, ports := m.requests(), freePorts(1)
	if m.callers == 1 {
		requests = requests[:4]
	}
	texts := lists.Map(requests, jsonRequest)
	s.listening(child("tfgo-server", dir, ports[0]), ports[0])
	all := []remote{s.overREST("tfgo, net/http", ports[0], texts)}

	if python := os.Getenv(pythonVariable); python != "" && exec.Command(python, "-c", "import fastapi, uvicorn").Run() == nil {
		ports = freePorts(1)
		s.listening(pythonCommand(s.path("bench", "fastapi_server.py"), dir, ports[0]), ports[0])
		all = append(all, s.overREST("Python, FastAPI", ports[0], texts))
	} else {
		fmt.Fprintln(os.Stderr, "left out FastAPI: set", pythonVariable, "to a Python that has TensorFlow, fastapi and uvicorn")
	}
	_, rest, rpc := s.ourServer(dir)
	if m.callers > 1 {
		all = append(all, s.overREST("ours, REST, no batching", rest, texts))
		_, rest, rpc = s.ourServer(dir, "--enable_batching")
	}
	all = append(all, s.overREST("ours, REST", rest, texts), s.overGRPC("ours, gRPC", rpc, lists.Map(requests, protoRequest)))
	check(agree(lists.Map(all, func(r remote) contender {
		return inGo(r.name, func(a *answer) { r.answer(a, 0); r.answer(a, 1) })
	})))
	ports = freePorts(1)
	s.listening(child("empty-server", ports[0]), ports[0])
	all = append(all, s.overREST("floor: net/http with no model", ports[0], texts))
	return lists.Map(all, func(r remote) server { return r.server })
}

func runServing() error {
	pattern, err := regexp.Compile(*filter)
	if err != nil {
		return err
	}
	fmt.Print(machine(), "\n\n")
	if *soakRequests > 0 {
		return soakServing(os.Stdout, *repo, *soakRequests, soakVersions)
	}
	return timeServing(os.Stdout, *repo, pattern, *budget)
}

func timeServing(w io.Writer, repo string, pattern *regexp.Regexp, budget time.Duration) error {
	fmt.Fprintln(w, "| Model | Clients | Server | A second | p50 | p99 | Times tfgo |\n| --- | --- | --- | --- | --- | --- | --- |")
	for _, m := range servedModels() {
		if !pattern.MatchString(m.name) {
			continue
		}
		dir := filepath.Join(repo, "testdata", "models", m.name)
		if zoo := os.Getenv("TENSORBRIDGE_ZOO"); m.inZoo && zoo == "" {
			return errors.New(m.name + " is in the zoo: set TENSORBRIDGE_ZOO")
		} else if m.inZoo {
			dir = filepath.Join(zoo, m.name)
		}
		m.measureRemotes(w, &fixture{repo: repo}, dir, budget)
	}
	return nil
}

func (m loadedModel) measureRemotes(w io.Writer, s *fixture, dir string, budget time.Duration) {
	defer s.close()
	const rounds = 5
	servers := m.remotes(s, dir)
	if *only != "" {
		servers = slices.DeleteFunc(servers, func(s server) bool { return s.name != *only })
	}
	compete(servers, closedLoop(m.callers), 1, budget/rounds)
	results := compete(servers, closedLoop(m.callers), rounds, budget/rounds)
	for k, r := range results {
		fmt.Fprintf(w, "| %s | %d | %s | %s | %.1f |\n", m.name, m.callers, servers[k].name, r, r.rate()/results[0].rate())
	}
}
