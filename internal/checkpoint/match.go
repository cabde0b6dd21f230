package checkpoint

import (
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/internal/lists"
	"github.com/tensorbridge/tensorbridge/internal/tfpb"
	"github.com/tensorbridge/tensorbridge/internal/variables"
)

// contents is what a checkpoint calls its values.
type contents struct {
	keys     map[string]bool
	byPython map[string][]string // a tf.train.Checkpoint's keys, by the Python variable's name
}

func newContents(keys map[string]bool, objects *tfpb.TrackableObjectGraph) *contents {
	c := &contents{keys, map[string][]string{}}
	for _, object := range objects.GetNodes() {
		for _, value := range object.Attributes {
			c.byPython[value.FullName] = append(c.byPython[value.FullName], value.CheckpointKey)
		}
	}
	return c
}

// keysFor goes by the key itself, then by an object's path, then by a Python variable's name.
func (c *contents) keysFor(name string) []string {
	for _, key := range []string{name, name + "/.ATTRIBUTES/VARIABLE_VALUE"} {
		if c.keys[key] {
			return []string{key}
		}
	}
	return c.byPython[name]
}

// match returns each variable's key. Only a private variable may have none.
func (c *contents) match(wanted []*variables.Variable) (map[*variables.Variable]string, error) {
	matched, taken := map[*variables.Variable]string{}, map[string]bool{}
	var unmatched []*variables.Variable
	for _, v := range wanted {
		switch keys := c.keysFor(v.Name); {
		case len(keys) > 1:
			return nil, errs.Inputf(v.Name, "several variables in the checkpoint have the name %q: %s", v.Name, quoteSorted(keys))
		case len(keys) == 1:
			matched[v], taken[keys[0]] = keys[0], true
		case v.LocalName == "":
			return nil, errs.Inputf(v.Name, "it has no variable %q", v.Name)
		default:
			unmatched = append(unmatched, v)
		}
	}
	return matched, c.matchByLocalName(unmatched, taken, matched)
}

// matchByLocalName gives a private variable the value that was saved without a
// graph's name or with another's, if no other variable has taken it.
func (c *contents) matchByLocalName(unmatched []*variables.Variable, taken map[string]bool, matched map[*variables.Variable]string) error {
	namesakes, ofOtherGraphs := map[string][]*variables.Variable{}, map[string][]string{}
	for _, v := range unmatched {
		namesakes[v.LocalName] = append(namesakes[v.LocalName], v)
	}
	for key := range c.keys {
		if colon := strings.LastIndexByte(key, ':'); colon >= 0 {
			ofOtherGraphs[key[colon+1:]] = append(ofOtherGraphs[key[colon+1:]], key)
		}
	}
	for _, v := range unmatched {
		keys := slices.DeleteFunc(slices.Concat(c.keysFor(v.LocalName), ofOtherGraphs[v.LocalName]), func(key string) bool { return taken[key] })
		switch rivals := namesakes[v.LocalName]; {
		case len(keys) == 1 && len(rivals) == 1:
			matched[v] = keys[0]
		case len(keys) > 0:
			names := lists.Map(rivals, func(v *variables.Variable) string { return v.Name })
			return errs.Inputf(v.Name, "cannot tell which of the checkpoint's %s belongs to which of %s: "+
				"add the graphs under the names that they were saved with, or name their variables", quoteSorted(keys), quoteSorted(names))
		}
	}
	return nil
}

func quoteSorted(names []string) string { return errs.QuoteAll(slices.Sorted(slices.Values(names))) }
