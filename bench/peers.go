package main

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	old "github.com/galeone/tensorflow/tensorflow/go"
	pb "github.com/galeone/tensorflow/tensorflow/go/core/protobuf/for_core_protos_go_proto"
	tg "github.com/galeone/tfgo"
	"google.golang.org/protobuf/proto"

	"github.com/tensorbridge/tensorbridge/bench/internal/floor"
	"github.com/tensorbridge/tensorbridge/tensor"
)

// inlineConfig runs a graph on its caller's thread.
var inlineConfig = must(proto.Marshal(&pb.ConfigProto{InterOpParallelismThreads: -1}))

// startPools has TensorFlow size its process-wide pools by its own defaults. If
// an inline session came first, every later default one would get one thread.
var startPools = sync.OnceFunc(func() {
	check(must(old.NewSession(old.NewGraph(), nil)).Close())
})

// A plan is a call as the peers need it: by the names of graph nodes.
type plan struct {
	inputs         []input
	feeds, fetches []floor.Endpoint
	targets        []string
}

func (w workload) plan(s *fixture) plan { return planOf(w.dir(s), w.signature, w.inputs()) }

// planOf looks up a signature, or the default one. Outputs come sorted by name.
func planOf(dir, key string, inputs []input) plan {
	var saved pb.SavedModel
	check(proto.Unmarshal(must(os.ReadFile(filepath.Join(dir, "saved_model.pb"))), &saved))
	signature := saved.MetaGraphs[0].SignatureDef[cmp.Or(key, "serving_default")]
	p := plan{inputs: inputs}
	for _, in := range p.inputs {
		p.feeds = append(p.feeds, endpoint(signature.Inputs[in.name].GetName()))
	}
	for _, name := range slices.Sorted(maps.Keys(signature.Outputs)) {
		p.fetches = append(p.fetches, endpoint(signature.Outputs[name].GetName()))
	}
	return p
}

func endpoint(name string) floor.Endpoint {
	op, index, _ := strings.Cut(name, ":")
	return floor.Endpoint{Op: op, Index: must(strconv.Atoi(cmp.Or(index, "0")))}
}

// throughTfgo is NewTensor, a run and Value, with the nodes looked up beforehand.
func (p plan) throughTfgo(find func(string, int) old.Output, run func([]old.Output, map[old.Output]*old.Tensor) []*old.Tensor) func(*answer) {
	resolve := func(endpoints []floor.Endpoint) (outputs []old.Output) {
		for _, e := range endpoints {
			outputs = append(outputs, find(e.Op, e.Index))
		}
		return outputs
	}
	feeds, fetches := resolve(p.feeds), resolve(p.fetches)
	return func(a *answer) {
		in := make(map[old.Output]*old.Tensor, len(feeds))
		for i, feed := range feeds {
			in[feed] = p.inputs[i].tfgo()
		}
		out := run(fetches, in)
		for _, t := range out {
			valueOf(a, t)
		}
		runtime.KeepAlive(in)
	}
}

// bothTfgos returns tfgo with default options, and configured to run inline.
func bothTfgos(start func(*old.SessionOptions) func(*answer)) []contender {
	return []contender{inGo(tfgo, start(nil)), inGo(tfgoInline, start(&old.SessionOptions{Config: inlineConfig}))}
}

func (p plan) tfgoModel(dir string, options *old.SessionOptions) func(*answer) {
	model := tg.LoadModel(dir, []string{"serve"}, options) // only the collector can close it
	return p.throughTfgo(model.Op, model.Exec)
}

func (p plan) tfgoModels(dir string) []contender {
	return bothTfgos(func(options *old.SessionOptions) func(*answer) { return p.tfgoModel(dir, options) })
}

func (p plan) prepare(session *floor.Session) floor.Call {
	var values []floor.Value
	for _, in := range p.inputs {
		values = append(values, in.floor)
	}
	return session.Prepare(p.feeds, values, p.fetches, p.targets)
}

func inC(name string, call floor.Call) contender {
	return contender{
		name:  name,
		batch: func(n int) time.Duration { return timeOf(func() { call.Run(n) }) },
		answer: func(a *answer) {
			for _, v := range call.Results() {
				keep(a, fromFloor(v))
			}
		},
	}
}

// copies says whether the ownership rules force a call to copy its inputs, and its outputs.
type copies struct{ in, out bool }

// floor times the run alone and then the forced copies alone, each at its best.
func (p plan) floor(session *floor.Session, forced copies) contender {
	call, size := p.prepare(session), 0
	if forced.in {
		for _, in := range p.inputs {
			size += in.floor.Size()
		}
	}
	if forced.out {
		for _, out := range call.Results() {
			size += out.Size()
		}
	}
	c := inC(cFloor, call)
	run, moving := c.batch, copying(size)
	c.batch = func(n int) time.Duration { return run(n) + moving.batch(n) }
	return c
}

// floors returns bare C on the pool and inline. The faster is the floor.
func (p plan) floors(s *fixture, forced copies, load func(config []byte) *floor.Session) []contender {
	return []contender{p.floor(opened(s, load(nil)), forced), p.floor(opened(s, load(inlineConfig)), forced)}
}

func (p plan) modelFloors(s *fixture, dir string, forced copies) []contender {
	return p.floors(s, forced, func(config []byte) *floor.Session { return floor.LoadModel(dir, config) })
}

func fromFloor(v floor.Value) *tensor.Tensor {
	dtype := tensor.DType(v.DType)
	if dtype == tensor.String {
		return tensor.Vector(v.Strings)
	}
	width := must(tensor.Zeros(dtype, nil)).NumBytes()
	return must(tensor.FromBuffer(dtype, tensor.Shape{int64(len(v.Data) / width)}, v.Data, nil))
}
