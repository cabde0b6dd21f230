package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
)

// maxQuiet is how long a folder must stay unchanged before it is loaded, or the poll's interval if less.
const maxQuiet = time.Second

// watcher is the goroutine that keeps a model in step with its Source.
type watcher struct {
	*model
	source      Source
	cancel      context.CancelFunc
	tried, done chan struct{} // closed after the first pass, and the last

	folders  map[int64]string
	listErr  error
	failures map[int64]failure
}

// failure is the last attempt to load a version.
type failure struct {
	err      error
	stamp    stamp
	attempts int // with these files
	at       time.Time
}

var errLoading = errors.New("it is loading")

func (m *model) watch(source Source) {
	m.stopWatching()
	ctx, cancel := context.WithCancel(m.catalog.open)
	m.watcher = &watcher{model: m, source: source, cancel: cancel, tried: make(chan struct{}), done: make(chan struct{}), failures: map[int64]failure{}}
	go m.watcher.run(ctx)
}

func (m *model) stopWatching() {
	if m.watcher != nil {
		m.watcher.cancel()
		<-m.watcher.done
		m.watcher = nil
	}
}

func (w *watcher) run(ctx context.Context) {
	defer close(w.done)
	c := w.catalog
	w.list()
	w.pass(ctx, 0)
	close(w.tried)
	for {
		wait := c.Poll
		if w.willRetry() && (wait <= 0 || c.RetryInterval < wait) {
			wait = c.RetryInterval
		}
		if wait <= 0 || !sleep(ctx, wait) {
			return
		}
		if c.Poll > 0 {
			w.list()
		}
		w.pass(ctx, min(c.Poll, maxQuiet))
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *watcher) list() {
	before := w.listErr
	w.folders, w.listErr = w.source.folders()
	if numbers, _ := w.source.candidates(w.folders); w.listErr == nil && len(numbers) == 0 {
		w.listErr = errs.Statusf(errs.NotFound, "%s holds none of the versions %d", w.source.Dir, w.source.Specific)
	}
	if w.listErr != nil && fmt.Sprint(before) != w.listErr.Error() {
		w.catalog.Log.Warn("no version to load", "model", w.name, "error", w.listErr)
	}
}

func (w *watcher) willRetry() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(w.failures)), func(f failure) bool { return f.attempts <= w.catalog.Retries })
}

// pass loads what is missing, then switches to the new set at once. Under the
// policy of the latest, an older version stands in for one that fails.
func (w *watcher) pass(ctx context.Context, quiet time.Duration) {
	old := w.current()
	numbers, count := w.source.candidates(w.folders)
	var chosen []*version
	failures := map[int64]failure{}
	var firstErr error
	for _, number := range numbers {
		if len(chosen) == count {
			break
		}
		v, f := w.bringUp(ctx, number, quiet)
		if v != nil {
			chosen = append(chosen, v)
		}
		if f.err != nil {
			failures[number], firstErr = f, cmp.Or(firstErr, fmt.Errorf("version %d: %w", number, f.err))
		}
	}
	w.failures = failures
	if ctx.Err() != nil {
		w.discard(chosen)
		return
	}
	if len(chosen) == 0 && old.latest != nil { // nothing can take over
		chosen = slices.AppendSeq([]*version{old.latest}, maps.Values(old.versions))
	}
	w.serve(chosen, w.source.Labels)
	if len(chosen) > 0 {
		w.setProblem(nil, false)
	} else {
		w.setProblem(cmp.Or(firstErr, w.listErr, errStillCopying), w.willRetry() || firstErr == nil && w.catalog.Poll > 0)
	}
	w.catalog.noteChange()
}

// discard frees the versions that a pass loaded and never served.
func (w *watcher) discard(chosen []*version) {
	for _, v := range chosen {
		if w.current().versions[v.Number] != v {
			_ = v.Drain(w.catalog.open) // nothing runs in it
			w.report(v.Number, servingpb.ModelVersionStatus_END, nil)
		}
	}
}

// bringUp returns the version to serve under a number, if there is one, and its
// failure, if it has one.
func (w *watcher) bringUp(ctx context.Context, number int64, quiet time.Duration) (*version, failure) {
	c, dir := w.catalog, w.folders[number]
	serving, last, files := w.current().versions[number], w.failures[number], stampOf(dir)
	if serving != nil && !files.supersedes(serving.stamp, dir == w.source.Dir) {
		if last.err != nil {
			w.report(number, servingpb.ModelVersionStatus_AVAILABLE, nil)
		}
		return serving, failure{}
	}
	if files != last.stamp {
		// Files that are still changing are left for the next pass.
		if last.attempts = 0; quiet > 0 && (!sleep(ctx, quiet) || stampOf(dir) != files) {
			return serving, last
		}
	} else if last.attempts > c.Retries || time.Since(last.at) < c.RetryInterval {
		return serving, last
	}
	w.report(number, servingpb.ModelVersionStatus_LOADING, last.err)
	loaded, err := w.load(ctx, number, files)
	if err == nil {
		return &version{loaded, files}, failure{}
	}
	if w.report(number, servingpb.ModelVersionStatus_END, err); ctx.Err() == nil {
		c.Log.Error("cannot load a version", "model", w.name, "version", number, "retries_left", c.Retries-last.attempts, "error", err)
	}
	return serving, failure{err: err, stamp: files, attempts: last.attempts + 1, at: time.Now()}
}

func (w *watcher) load(ctx context.Context, number int64, files stamp) (*servable.Version, error) {
	c := w.catalog
	if err := c.loading.Enter(ctx, nil); err != nil {
		return nil, err
	}
	defer c.loading.Leave()
	v, err := servable.Load(ctx, &c.Settings, w.name, number, files.dir, w.previous())
	if err == nil && stampOf(files.dir) != files {
		return nil, errors.Join(errStillCopying, v.Drain(ctx))
	}
	return v, err
}
