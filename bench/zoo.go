package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	tg "github.com/galeone/tfgo"

	"github.com/tensorbridge/tensorbridge/batch"
	"github.com/tensorbridge/tensorbridge/tf"
)

var zooFlag = flag.Bool("zoo", false, "time real models beside tfgo and ONNX Runtime, in place of the tables; -write draws the chart")

const (
	zooVariable = "TENSORBRIDGE_ZOO"
	optimized   = "tensorbridge, optimized"
	asSaved     = "tensorbridge, as saved"
	batchRows   = 16
	// meanOverTfgo is the target for the geometric mean of the models' gains on one row.
	meanOverTfgo = 2.6
)

// A zooModel is one that zoo/make_zoo.py writes.
type zooModel struct {
	name, detail string
	overTfgo     float64 // the target for one row
	inputs       func(rows int64) []input
	oneRowOnly   bool // its signature takes no batch
	crowded      bool // it is also timed with many callers
}

func zooModels() []zooModel {
	image := func(brightest float32) func(int64) []input {
		return func(rows int64) []input {
			pixels := floats(int(rows) * 224 * 224 * 3)
			for i := range pixels {
				pixels[i] *= brightest
			}
			return []input{newInput("x", pixels, rows, 224, 224, 3)}
		}
	}
	return []zooModel{
		{name: "mobilenet", overTfgo: 2, inputs: image(1)},
		{name: "effnet", overTfgo: 1.8, inputs: image(255)},
		{name: "resnet50", overTfgo: 1.3, inputs: image(1)},
		{name: "minilm", detail: ", 32 tokens", overTfgo: 1.6, inputs: func(rows int64) []input {
			return []input{ids("input_ids", 1000, 30000, rows, 32), ids("attention_mask", 1, 2, rows, 32), ids("token_type_ids", 0, 1, rows, 32)}
		}},
		{name: "lstm", overTfgo: 6, inputs: func(rows int64) []input { return []input{ids("x", 0, 20000, rows, 50)} }},
		{name: "ranker", overTfgo: 3, crowded: true, inputs: func(rows int64) []input {
			return []input{ids("ids", 0, 10000, rows, 26), newInput("dense", floats(int(rows)*13), rows, 13)}
		}},
		{name: "gpt2", detail: ", one token after 20", overTfgo: 7, oneRowOnly: true, inputs: func(int64) []input {
			past := []int64{6, 2, 1, 12, 20, 64}
			return []input{ids("ids", 0, 50000, 1, 1), newInput("past", floats(elements(past)), past...)}
		}},
	}
}

// ids is an input of the same numbers in [from, to) every time.
func ids(name string, from, to int32, shape ...int64) input {
	random, data := rand.New(rand.NewPCG(1, 2)), make([]int32, elements(shape))
	for i := range data {
		data[i] = from + random.Int32N(to-from)
	}
	return newInput(name, data, shape...)
}

func (m zooModel) oneRowName() string { return m.name + m.detail }
func (m zooModel) crowdName() string  { return fmt.Sprintf("%s, %d callers, batched", m.name, callers) }

// A loadedZooModel is one model in each contender's hands.
type loadedZooModel struct {
	dir                string
	optimized, asSaved *tf.Signature
	tfgo               *tg.Model
	onnx               *onnxModel // nil without its library
}

func (m zooModel) load(s *fixture, dir string) loadedZooModel {
	signature := func(options ...tf.Option) *tf.Signature {
		return must(opened(s, must(tf.LoadSavedModel(dir, options...))).Signature(""))
	}
	samples := []tf.Tensors{feeds(m.inputs(1))}
	if !m.oneRowOnly {
		samples = append(samples, feeds(m.inputs(batchRows)))
	}
	l := loadedZooModel{dir: dir, asSaved: signature(), tfgo: tg.LoadModel(dir, []string{"serve"}, nil)}
	l.optimized = signature(tf.WithOptimization(samples...))
	if os.Getenv(onnxVariable) != "" {
		l.onnx = new(l.loadONNX(s, m.inputs(1), 0))
	}
	return l
}

func (l loadedZooModel) loadONNX(s *fixture, inputs []input, threads int) onnxModel {
	return loadONNX(s, l.dir+".onnx", inputs, outputNames(l.asSaved), threads)
}

func outputNames(sig *tf.Signature) (names []string) {
	for _, spec := range sig.Outputs() {
		names = append(names, spec.Name)
	}
	return names
}

// contenders calls each once. wrap turns our signatures into what is called.
func (l loadedZooModel) contenders(inputs []input, wrap func(*tf.Signature) tf.Caller) []contender {
	outputs := outputNames(l.asSaved)
	through := func(name string, caller tf.Caller) contender {
		return inGo(name, func(a *answer) {
			out := must(caller.Call(background, feeds(inputs)))
			for _, name := range outputs {
				read(a, out[name])
			}
			a.allowForDepth()
		})
	}
	all := []contender{
		through(optimized, wrap(l.optimized)), through(asSaved, wrap(l.asSaved)),
		inGo(tfgo, planOf(l.dir, "", inputs).throughTfgo(l.tfgo.Op, l.tfgo.Exec)),
	}
	if l.onnx != nil {
		all = append(all, l.onnx.calling(inputs))
	}
	return all
}

// crowds has many callers send one row each. Only ours are joined into batches.
func (l loadedZooModel) crowds(s *fixture, inputs []input) []contender {
	all := l.contenders(inputs, func(sig *tf.Signature) tf.Caller { return opened(s, must(batch.New(sig, batch.Config{}))) })
	if l.onnx != nil {
		// With a caller on every core, it can be faster with no threads of its own.
		all = append(all, l.loadONNX(s, inputs, 1).calling(inputs))
	}
	for i := range all {
		all[i] = crowd(all[i])
		all[i].turns = 10 // a batcher has callers to join only in mid-turn
	}
	return all
}

// rows returns the model's rows. The first of them to run loads it, until s is closed.
func (m zooModel) rows(s *fixture, dir string) []row {
	loaded := sync.OnceValue(func() loadedZooModel { return m.load(s, dir) })
	direct := func(rows int64) func(*fixture) []contender {
		return func(*fixture) []contender {
			return loaded().contenders(m.inputs(rows), func(sig *tf.Signature) tf.Caller { return sig })
		}
	}
	rows := []row{newRow(m.oneRowName(), direct(1), times(m.overTfgo, tfgo), within(1.5, 0, onnxRuntime))}
	if !m.oneRowOnly {
		rows = append(rows, newRow(fmt.Sprintf("%s, batch of %d", m.oneRowName(), batchRows), direct(batchRows), times(1, asSaved)))
	}
	if m.crowded {
		crowds := func(s *fixture) []contender { return loaded().crowds(s, m.inputs(1)) }
		rows = append(rows, newRow(m.crowdName(), crowds, times(15, tfgo), times(4, onnxRuntime)))
	}
	return rows
}

func runZoo(pattern *regexp.Regexp) error {
	zoo := os.Getenv(zooVariable)
	if zoo == "" || os.Getenv(onnxVariable) == "" {
		return fmt.Errorf("set %s to the folder that the scripts in bench/zoo filled, and %s to libonnxruntime's file", zooVariable, onnxVariable)
	}
	if *write && (*filter != "" || *only != "") {
		return errors.New("-write draws every model: leave out -run and -only")
	}
	fmt.Print(machine(), "\n\n")
	startPools()
	models := zooModels()
	t, err := timeZoo(zoo, models, pattern)
	t.print()
	if len(t.results) == 0 {
		return cmp.Or(err, fmt.Errorf("no row matches %q", *filter))
	}
	fmt.Print(summary(t.named(models, zooModel.oneRowName), len(models)))
	if err != nil || !*write {
		return err
	}
	shown := append(t.named(models, zooModel.oneRowName), t.named(models, zooModel.crowdName)...)
	return os.WriteFile(filepath.Join(*repo, "docs", "performance.svg"), []byte(chart(shown)), 0o644)
}

// timeZoo times the rows that match, with one model in memory at a time.
func timeZoo(zoo string, models []zooModel, pattern *regexp.Regexp) (all table, failures error) {
	all.key, all.title = "zoo", "Real models"
	for _, m := range models {
		s := new(fixture)
		rows := slices.DeleteFunc(m.rows(s, filepath.Join(zoo, m.name)), func(r row) bool { return !pattern.MatchString(r.name) })
		t, err := group{key: all.key, rows: rows}.measure()
		s.close()
		all.results, failures = append(all.results, t.results...), errors.Join(failures, err)
	}
	return all, failures
}

// named picks one kind of row from the table.
func (t table) named(models []zooModel, name func(zooModel) string) []result {
	return slices.DeleteFunc(slices.Clone(t.results), func(r result) bool {
		return !slices.ContainsFunc(models, func(m zooModel) bool { return name(m) == r.name })
	})
}

// summary judges the targets that span the models. They hold only if every model was timed.
func summary(results []result, models int) string {
	if len(results) < models || *only != "" {
		return ""
	}
	mean := func(peer string) float64 {
		product := 1.0
		for _, r := range results {
			product *= r.speedup(peer)
		}
		return math.Pow(product, 1/float64(len(results)))
	}
	wins := 0
	for _, r := range results {
		if r.speedup(onnxRuntime) > 1 {
			wins++
		}
	}
	met := map[bool]string{true: "met", false: "NOT met"}
	return fmt.Sprintf("Geometric mean on one row: %.2f× tfgo (target %g×: %s), %.2f× as saved, %.2f× ONNX Runtime.\n"+
		"Faster than ONNX Runtime on %d of %d (target 2: %s).\n",
		mean(tfgo), meanOverTfgo, met[mean(tfgo) >= meanOverTfgo], mean(asSaved), mean(onnxRuntime), wins, models, met[wins >= 2])
}
