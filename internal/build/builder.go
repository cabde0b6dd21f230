package build

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
	"github.com/tensorbridge/tensorbridge/internal/graphdef"
	"github.com/tensorbridge/tensorbridge/internal/tfgraph"
)

// Builder adds nodes to a draft. It has no exported field, because tf.Builder is
// defined as this type.
type Builder struct {
	draft               *draft
	scope, name, device string
	after               []Output
}

// draft is a graph under construction, or the body of one of its functions.
type draft struct {
	*shared
	graph        *tfgraph.Graph // nil once it is finished
	cleanup      runtime.Cleanup
	taken        map[string]bool // true for an operation's name, false for a scope's
	lastSuffix   map[string]int
	initializers []Output
	probes       graphdef.Nodes // see addRankProbes
	callees      []string       // what a function always calls
}

// shared is what a graph and its functions have in common.
type shared struct {
	mu        sync.Mutex // guards the rest, and every draft
	root      *draft
	functions map[string]bool
	calls     tfgraph.CallGraph // of the finished functions
	failures  []error
	imports   *imports // nil unless a model is being compiled
}

// maxFailures keeps a mistake in a loop from burying the others.
const maxFailures = 20

var (
	// errReported is the failure of an operation whose input had failed.
	errReported = errors.New("reported already")
	errFinished = errors.New("the builder is finished")
	errNoDraft  = errors.New("the Builder did not come from NewBuilder")

	libraryFunction = regexp.MustCompile(`^(internal|tf|ops)[./]`)
	operationName   = regexp.MustCompile(`^[A-Za-z0-9.][A-Za-z0-9_./>-]*$`)
)

// New returns a Builder with an empty graph.
func New() *Builder {
	s := &shared{functions: map[string]bool{}, calls: tfgraph.CallGraph{}}
	s.root = s.newDraft()
	return &Builder{draft: s.root}
}

func (s *shared) newDraft() *draft {
	d := &draft{shared: s, taken: map[string]bool{}, lastSuffix: map[string]int{}, probes: graphdef.Nodes{Scope: "tensorbridge/"}}
	if _, err := cbridge.Load(); err != nil {
		s.failures = append(s.failures, err)
		return d
	}
	d.graph = tfgraph.New()
	d.cleanup = runtime.AddCleanup(d, (*tfgraph.Graph).Delete, d.graph)
	return d
}

func (d *draft) finish() {
	if d.graph != nil {
		d.cleanup.Stop()
		d.graph.Delete()
		d.graph = nil
	}
}

// Build returns the graph, or everything that went wrong. It finishes the Builder.
func (b *Builder) Build() (*tfgraph.Checked, error) {
	if b == nil || b.draft == nil {
		return nil, errNoDraft
	}
	d := b.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if d != d.root {
		return nil, errors.New("this Builder makes the body of a function")
	}
	if d.imports != nil {
		return nil, errors.New("tf.Compile builds this graph; return its outputs instead")
	}
	def, err := d.exportLocked()
	if err != nil {
		return nil, err
	}
	return tfgraph.Check(def)
}

// exportLocked finishes the draft, and returns its GraphDef.
func (d *draft) exportLocked() ([]byte, error) {
	defer d.finish()
	switch {
	case len(d.failures) > 0:
		return nil, errors.Join(d.failures...)
	case d.graph == nil:
		return nil, errFinished
	case len(d.taken) == 0:
		return nil, errors.New("it has no operations")
	}
	return d.graph.Native.Export()
}

func (b *Builder) with(change func(*Builder)) *Builder {
	var derived Builder
	if b != nil {
		derived = *b
	}
	change(&derived)
	return &derived
}

// Named returns a Builder that gives its operation this name.
func (b *Builder) Named(name string) *Builder { return b.with(func(b *Builder) { b.name = name }) }

// Scope returns a Builder that puts names under "scope/".
func (b *Builder) Scope(scope string) *Builder {
	return b.with(func(b *Builder) { b.scope, b.name = path.Join(b.scope, scope), "" })
}

// Device returns a Builder that places operations on a device.
func (b *Builder) Device(device string) *Builder {
	return b.with(func(b *Builder) { b.device = device })
}

// After returns a Builder whose operations wait for those of the outputs.
func (b *Builder) After(outputs ...Output) *Builder {
	return b.with(func(b *Builder) { b.after = slices.Concat(b.after, outputs) })
}

// under returns a Builder for the helpers of the operation with this full name.
func (b *Builder) under(name string) *Builder {
	return b.with(func(b *Builder) { b.scope, b.name = name, "" })
}

// try runs one of the exported methods under the lock, and records its failure.
func (b *Builder) try(what string, add func() (Output, error)) Output {
	if b == nil || b.draft == nil {
		return Output{}
	}
	d := b.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	out, err := Output{}, errFinished
	switch {
	case d.graph != nil:
		out, err = add()
	case len(d.failures) > 0:
		err = errReported
	}
	if err == nil {
		return out
	}
	if !errors.Is(err, errReported) && len(d.failures) < maxFailures {
		d.failures = append(d.failures, fmt.Errorf("%s: %w", strings.TrimSuffix(usersLine()+": "+what, ": "), err))
	}
	return Output{draft: d}
}

// usersLine returns the file and line from which the user called the library.
func usersLine() string {
	module := strings.TrimSuffix(reflect.TypeFor[Builder]().PkgPath(), "internal/build")
	callers := make([]uintptr, 64)
	for frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers)]); ; {
		frame, more := frames.Next()
		function, inModule := strings.CutPrefix(frame.Function, module)
		if !more || !inModule || !libraryFunction.MatchString(function) || strings.HasSuffix(frame.File, "_test.go") {
			return fmt.Sprint(path.Base(frame.File), ":", frame.Line)
		}
	}
}

// claimName reserves the full name of the next operation.
func (b *Builder) claimName(fallback string) (string, error) {
	d, name := b.draft, b.name
	if name == "" {
		name = strings.TrimLeft(fallback, "_")
	}
	if b.scope != "" {
		name = b.scope + "/" + name
	}
	if b.name == "" {
		name = d.unusedName(name)
	}
	if !operationName.MatchString(name) {
		return "", fmt.Errorf("%q cannot name an operation: use letters, digits and . _ - /, starting with a letter or digit", name)
	}
	if d.taken[name] {
		return "", fmt.Errorf("the name %q is taken", name)
	}
	d.taken[name] = true
	for i, c := range name {
		if c == '/' && !d.taken[name[:i]] {
			d.taken[name[:i]] = false
		}
	}
	return name, nil
}

// unusedName returns a name that is neither an operation's nor a scope's.
func (d *draft) unusedName(base string) string {
	for name := base; ; name = fmt.Sprint(base, "_", d.lastSuffix[base]) {
		if _, used := d.taken[name]; !used {
			return name
		}
		d.lastSuffix[base]++
	}
}
