package catalog

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/serve/servable"
	"github.com/tensorbridge/tensorbridge/internal/serve/servingpb"
	"github.com/tensorbridge/tensorbridge/internal/serve/statuses"
)

// maxEnded is how many versions that are no longer served stay in a model's status.
const maxEnded = 32

// model is one name's versions. Only its watcher changes the table or, if it has
// none, the holder of Catalog.changing.
type model struct {
	name    string
	catalog *Catalog
	table   atomic.Pointer[table]
	watcher *watcher // nil for a model that the program added, or that is gone

	mu       sync.Mutex // guards the rest
	statuses map[int64]*servingpb.ModelVersionStatus
	problem  error // why it has no version, if it should have one
	retrying bool  // that may yet mend itself
}

// table is what a model serves at one time. It never changes.
type table struct {
	versions map[int64]*version
	latest   *version // nil if there are none
	labels   map[string]int64
}

type version struct {
	*servable.Version
	stamp stamp
}

var noVersions table

func (m *model) current() *table {
	if m == nil {
		return &noVersions
	}
	return cmp.Or(m.table.Load(), &noVersions)
}

// previous returns the version that a new one follows, or nil.
func (m *model) previous() *servable.Version {
	if latest := m.current().latest; latest != nil {
		return latest.Version
	}
	return nil
}

func (t *table) find(spec *servingpb.ModelSpec) (*version, error) {
	number, specific, err := t.number(spec)
	switch {
	case err != nil:
		return nil, err
	case specific && t.versions[number] == nil:
		return nil, errs.Statusf(errs.NotFound, "Servable not found for request: Specific(%.200s, %d)", spec.Name, number)
	case specific:
		return t.versions[number], nil
	case t.latest == nil:
		return nil, errs.Statusf(errs.NotFound, "Servable not found for request: Latest(%.200s)", spec.Name)
	}
	return t.latest, nil
}

// number returns the version that a request names, if it names one.
func (t *table) number(spec *servingpb.ModelSpec) (number int64, specific bool, err error) {
	switch {
	case spec == nil:
		return 0, false, statuses.Invalidf("Missing ModelSpec")
	case spec.Name == "":
		return 0, false, statuses.Invalidf("ModelSpec has no name specified.")
	case spec.VersionLabel == nil:
		return spec.Version.GetValue(), spec.Version != nil, nil
	}
	if number, specific = t.labels[*spec.VersionLabel]; !specific {
		return 0, false, statuses.Invalidf("Unrecognized servable version label: %.200s", *spec.VersionLabel)
	}
	return number, true, nil
}

// serve switches to some versions, the first of which is the latest, and retires the
// others. A label moves only to a version that is there, and keeps its version served.
func (m *model) serve(versions []*version, labels map[string]int64) {
	old, next := m.current(), &table{versions: map[int64]*version{}, labels: map[string]int64{}}
	for _, v := range versions {
		next.versions[v.Number], next.latest = v, cmp.Or(next.latest, v)
	}
	for label, number := range labels {
		if before, had := old.labels[label]; had && old.versions[before] != nil && cmp.Or(next.versions[number], old.versions[number]) == nil {
			number = before
		}
		next.labels[label] = number
		if v := cmp.Or(next.versions[number], old.versions[number]); v != nil {
			next.versions[number] = v
		}
	}
	// Under the lock, so that a version answers as soon as its status says so, and the reverse.
	m.mu.Lock()
	defer m.mu.Unlock()
	m.table.Store(next)
	for number, v := range next.versions {
		if old.versions[number] != v {
			m.setStatusLocked(number, servingpb.ModelVersionStatus_AVAILABLE, nil)
			m.catalog.Log.Info("serving a version", "model", m.name, "version", number)
		}
	}
	for number, v := range old.versions {
		if next.versions[number] == nil {
			m.setStatusLocked(number, servingpb.ModelVersionStatus_UNLOADING, nil)
		}
		if next.versions[number] != v {
			m.catalog.draining.Go(func() { m.retire(v) })
		}
	}
}

func (m *model) retire(v *version) {
	if err := v.Drain(m.catalog.open); err != nil {
		m.catalog.Log.Warn("a version is not yet freed", "model", m.name, "version", v.Number, "error", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.statuses[v.Number].GetState() == servingpb.ModelVersionStatus_UNLOADING { // and not back already
		m.setStatusLocked(v.Number, servingpb.ModelVersionStatus_END, nil)
		m.catalog.Log.Info("unloaded a version", "model", m.name, "version", v.Number)
	}
}

// report sets the status of a version that is being brought up. One that serves
// meanwhile from other files stays available.
func (m *model) report(number int64, state servingpb.ModelVersionStatus_State, err error) {
	if m.current().versions[number] != nil {
		state = servingpb.ModelVersionStatus_AVAILABLE
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setStatusLocked(number, state, err)
}

func (m *model) setStatusLocked(number int64, state servingpb.ModelVersionStatus_State, err error) {
	status := statuses.Of(err)
	m.statuses[number] = &servingpb.ModelVersionStatus{
		Version: number, State: state, Status: &servingpb.StatusProto{ErrorCode: int32(status.Code), ErrorMessage: status.Message},
	}
	ended := 0
	for _, s := range m.statusesLocked() {
		if s.State == servingpb.ModelVersionStatus_END && s.Version != number {
			if ended++; ended >= maxEnded {
				delete(m.statuses, s.Version)
			}
		}
	}
}

// statusesLocked starts with the highest version. The elements never change.
func (m *model) statusesLocked() []*servingpb.ModelVersionStatus {
	return slices.SortedFunc(maps.Values(m.statuses), func(a, b *servingpb.ModelVersionStatus) int { return cmp.Compare(b.Version, a.Version) })
}

func (m *model) allStatuses() []*servingpb.ModelVersionStatus {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.statusesLocked()
}

func (m *model) setProblem(problem error, retrying bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.problem, m.retrying = problem, retrying
}

func (m *model) readProblem() (retrying bool, problem error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.retrying, m.problem
}
