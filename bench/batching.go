package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

var batching = flag.Bool("batching", false, "time package batch under load, in place of the tables; -run matches model/traffic")

// A loadedModel is a model, and the requests of one row that it is sent.
type loadedModel struct {
	name    string
	inZoo   bool // else it is in testdata/models
	callers int
	config  batch.Config
	request func(*rand.Rand) tf.Tensors
}

func loadedModels() []loadedModel {
	zero := tensor.Scalar[int32](0)
	padded := batch.Config{
		Pad:  tf.Tensors{"input_ids": zero, "attention_mask": zero, "token_type_ids": zero},
		Trim: map[string]string{"last_hidden_state": "input_ids"},
	}
	floatsAsX := func(shape ...int64) func(*rand.Rand) tf.Tensors {
		return func(r *rand.Rand) tf.Tensors { return tf.Tensors{"x": oneRow(r.Float32, shape...)} }
	}
	return []loadedModel{
		{"ranker", true, 64, batch.Config{}, func(r *rand.Rand) tf.Tensors {
			return tf.Tensors{"ids": oneRow(between(r, 0, 10000), 26), "dense": oneRow(r.Float32, 13)}
		}},
		{"lstm", true, 64, batch.Config{}, func(r *rand.Rand) tf.Tensors { return tf.Tensors{"x": oneRow(between(r, 0, 20000), 50)} }},
		{"minilm", true, 32, padded, func(r *rand.Rand) tf.Tensors {
			return tokens(r, fewestTokens+r.Int64N(mostTokens-fewestTokens+1))
		}},
		{"mobilenet", true, 16, batch.Config{}, floatsAsX(224, 224, 3)},
		{"resnet50", true, 16, batch.Config{}, floatsAsX(224, 224, 3)},
		{"mlp", false, 64, batch.Config{}, floatsAsX(64)},
		{"affine", false, 64, batch.Config{}, floatsAsX()},
	}
}

const fewestTokens, mostTokens = 3, 80

func tokens(r *rand.Rand, n int64) tf.Tensors {
	return tf.Tensors{
		"input_ids": oneRow(between(r, 1000, 30000), n), "attention_mask": oneRow(between(r, 1, 2), n), "token_type_ids": oneRow(between(r, 0, 1), n),
	}
}

func between(r *rand.Rand, from, to int32) func() int32 {
	return func() int32 { return from + r.Int32N(to-from) }
}

func oneRow[T tensor.Element](next func() T, shape ...int64) *tensor.Tensor {
	t, data, err := tensor.Make[T](slices.Concat([]int64{1}, shape))
	check(err)
	for i := range data {
		data[i] = next()
	}
	return t
}

// requests returns up to 1,024 different ones, within some tens of megabytes.
func (m loadedModel) requests() (all []tf.Tensors) {
	for random, bytes := rand.New(rand.NewPCG(1, 2)), 0; len(all) < 1024 && bytes < 32<<20; {
		all = append(all, m.request(random))
		for _, t := range all[len(all)-1] {
			bytes += t.NumBytes()
		}
	}
	return all
}

// servers returns the ways to serve the model. The first is the one that the others are compared with.
func (m loadedModel) servers(s *fixture, signature *tf.Signature, requests []tf.Tensors) []server {
	return []server{
		calling("direct", signature, requests),
		calling("batched", opened(s, must(batch.New(signature, m.config))), requests),
	}
}

func calling(name string, c tf.Caller, requests []tf.Tensors) server {
	return server{name: name, serve: func(ctx context.Context, i int) error {
		_, err := c.Call(ctx, requests[i%len(requests)])
		return err
	}}
}

// floor runs the callers' rows as two batches that cost nothing to make. The rows of
// a padded model all have the mean length, and so need no padding.
func (m loadedModel) floor(signature *tf.Signature, requests []tf.Tensors) server {
	rows, joined := m.callers/2, tf.Tensors{}
	if m.config.Pad != nil {
		requests = slices.Repeat([]tf.Tensors{tokens(rand.New(rand.NewPCG(1, 2)), (fewestTokens+mostTokens)/2)}, rows)
	}
	for name := range requests[0] {
		var parts []*tensor.Tensor
		for _, r := range requests[:rows] {
			parts = append(parts, r[name])
		}
		joined[name] = must(tensor.Concat(parts...))
	}
	floor := calling(fmt.Sprintf("ready-made batches of %d", rows), signature, []tf.Tensors{joined})
	floor.joined = rows
	check(floor.serve(context.Background(), 0))
	return floor
}

func runBatching() error {
	pattern, err := regexp.Compile(*filter)
	if err != nil {
		return err
	}
	fmt.Print(machine(), "\n\n")
	return timeBatching(os.Stdout, *repo, pattern, *budget)
}

// timeBatching prints a table of the rows that match. Each server gets about budget for each.
func timeBatching(w io.Writer, repo string, pattern *regexp.Regexp, budget time.Duration) error {
	fmt.Fprintln(w, "| Model | Traffic | Server | A second | p50 | p99 | Times the first |\n| --- | --- | --- | --- | --- | --- | --- |")
	for _, m := range loadedModels() {
		if !slices.ContainsFunc(trafficNames, func(name string) bool { return pattern.MatchString(m.name + "/" + name) }) {
			continue
		}
		dir := filepath.Join(repo, "testdata", "models", m.name)
		if zoo := os.Getenv("TENSORBRIDGE_ZOO"); m.inZoo && zoo == "" {
			return errors.New(m.name + " is in the zoo: set TENSORBRIDGE_ZOO to the folder that bench/zoo/make_zoo.py filled")
		} else if m.inZoo {
			dir = filepath.Join(zoo, m.name)
		}
		m.measure(w, dir, pattern, budget)
	}
	return nil
}

var trafficNames = []string{"lone", "crowd", "rate-0.25", "rate-0.5", "rate-0.9", "overload"}

func (m loadedModel) measure(w io.Writer, dir string, pattern *regexp.Regexp, budget time.Duration) {
	s := new(fixture)
	defer s.close()
	signature, requests := must(opened(s, must(tf.LoadSavedModel(dir))).Signature("")), m.requests()
	servers := m.servers(s, signature, requests)
	// The warm-up compiles the graph, finds what the model can serve, and lets the batcher learn.
	compete(servers, closedLoop(1), 2, 0)
	warm := slices.Concat(
		compete(servers[:1], closedLoop(m.callers), 1, budget/4),
		compete(servers[1:], closedLoop(m.callers), 1, budget))
	capacity, fastest := warm[0].rate(), max(warm[0].rate(), warm[1].rate())
	deadline := max(20*time.Millisecond, time.Duration(10/capacity*float64(time.Second)))
	// Each turn ends with the queue running empty, which must be a small part of it.
	crowdSpell := min(max(budget/10, time.Duration(12*float64(m.callers)/capacity*float64(time.Second))), budget/2)
	for i, row := range []struct {
		title string
		send  traffic
		spell time.Duration
	}{
		{"1 caller", closedLoop(1), budget / 100},
		{fmt.Sprint(m.callers, " callers"), closedLoop(m.callers), crowdSpell},
		{"25% of capacity", arrivals(0.25*capacity, 0), budget / 4},
		{"50%", arrivals(0.5*capacity, 0), budget / 4},
		{"90%", arrivals(0.9*capacity, 0), budget / 4},
		{fmt.Sprintf("%.0f a second, within %s", 2*fastest, duration(float64(deadline))), arrivals(2*fastest, deadline), budget / 4},
	} {
		if !pattern.MatchString(m.name + "/" + trafficNames[i]) {
			continue
		}
		servers := servers
		if trafficNames[i] == "crowd" {
			servers = append(slices.Clip(servers), m.floor(signature, requests))
		}
		results := compete(servers, row.send, int(budget/row.spell), row.spell)
		for k, r := range results {
			fmt.Fprintf(w, "| %s | %s | %s | %s | %.2f |\n", m.name, row.title, servers[k].name, r, r.rate()/results[0].rate())
		}
	}
}
