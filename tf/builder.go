package tf

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/tensorbridge/tensorbridge/cbridge"
)

// Builder builds a [Graph]. Its methods return no errors: [Builder.Build]
// reports them all, each with the line that caused it.
//
// Named, Scope, Device and After return a Builder that adds to the same graph
// with that setting. A Builder is safe for concurrent use and needs no Close.
type Builder struct {
	draft               *draft
	scope, name, device string
	after               []Output
}

// draft is a graph under construction, or the body of one of its functions.
type draft struct {
	*project
	graph        *cbridge.Graph // nil once it is finished
	cleanup      runtime.Cleanup
	taken        map[string]bool // true for an operation's name, false for a scope's
	lastSuffix   map[string]int
	initializers []Output
	probes       int                        // for naming them
	callees      []string                   // what a function calls unconditionally
	pastExit     map[cbridge.Operation]bool // what depends on a TensorFlow 1 loop, whose gradient crashes
}

// project is what a graph and its functions have in common.
type project struct {
	mu        sync.Mutex // guards the drafts too
	root      *draft
	functions map[string]bool
	calls     callGraph // of the finished functions
	failures  []error
}

// maxFailures keeps a mistake in a loop from burying the others.
const maxFailures = 20

var (
	// errReported is the failure of an operation whose input had failed.
	errReported = errors.New("reported already")
	errFinished = errors.New("the builder is finished")
	errNoDraft  = errors.New("the Builder did not come from NewBuilder")

	operationName = regexp.MustCompile(`^[A-Za-z0-9.][A-Za-z0-9_./>-]*$`)
)

// NewBuilder returns a Builder with an empty graph.
func NewBuilder() *Builder {
	p := &project{functions: map[string]bool{}, calls: callGraph{}}
	p.root = p.newDraft()
	return &Builder{draft: p.root}
}

func (p *project) newDraft() *draft {
	d := &draft{project: p, taken: map[string]bool{}, lastSuffix: map[string]int{}, pastExit: map[cbridge.Operation]bool{}}
	if _, err := cbridge.Load(); err != nil {
		p.failures = append(p.failures, err)
		return d
	}
	d.graph = cbridge.NewGraph()
	d.cleanup = runtime.AddCleanup(d, (*cbridge.Graph).Delete, d.graph)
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
func (b *Builder) Build() (*Graph, error) {
	g, err := b.build()
	if err != nil {
		return nil, fmt.Errorf("tf: build graph: %w", err)
	}
	return g, nil
}

func (b *Builder) build() (*Graph, error) {
	if b == nil || b.draft == nil {
		return nil, errNoDraft
	}
	d := b.draft
	d.mu.Lock()
	defer d.mu.Unlock()
	if d != d.root {
		return nil, errors.New("this Builder makes the body of a function")
	}
	defer d.finish()
	switch {
	case len(d.failures) > 0:
		return nil, errors.Join(d.failures...)
	case d.graph == nil:
		return nil, errFinished
	case len(d.taken) == 0:
		return nil, errors.New("it has no operations")
	}
	def, err := d.graph.Export()
	if err != nil {
		return nil, fromStatus(err)
	}
	return importGraph(def)
}

func (b *Builder) with(change func(*Builder)) *Builder {
	var derived Builder
	if b != nil {
		derived = *b
	}
	change(&derived)
	return &derived
}

// Named gives an operation this name, under the Builder's scope. A name that is
// taken is an error. Other operations are named after their types: Mul, Mul_1.
func (b *Builder) Named(name string) *Builder { return b.with(func(b *Builder) { b.name = name }) }

// Scope puts names under "scope/".
func (b *Builder) Scope(scope string) *Builder {
	return b.with(func(b *Builder) { b.scope, b.name = path.Join(b.scope, scope), "" })
}

// Device places operations on a device, named as in "/device:GPU:0" or
// "/job:ps/task:0". The empty name leaves the choice to TensorFlow.
func (b *Builder) Device(device string) *Builder {
	return b.with(func(b *Builder) { b.device = device })
}

// After makes operations wait for the operations of these outputs, and read
// their variables only then.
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
		const user = 2 // above try and the exported method
		_, file, line, _ := runtime.Caller(user)
		d.failures = append(d.failures, fmt.Errorf("%s:%d: %s: %w", path.Base(file), line, what, err))
	}
	return Output{draft: d}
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
