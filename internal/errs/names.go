package errs

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/tensorbridge/tensorbridge/internal/lists"
)

// QuoteAll formats names for an error message.
func QuoteAll(names []string) string {
	const most = 200
	if len(names) == 0 {
		return "none"
	}
	quoted := make([]string, 0, min(len(names), most+1))
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// NoOperation reports a name that is none of a graph's operations.
func NoOperation(name string, known iter.Seq[string]) error {
	return fmt.Errorf("the graph has no operation %q%s", name, Suggest(name, known))
}

// Suggest ends an error message with the known names that are nearest to a
// wrong one, if any is near. Case and a forgotten name scope count for little.
func Suggest(wrong string, known iter.Seq[string]) string {
	const most, longest = 5, 512
	if len(wrong) > longest {
		return ""
	}
	type candidate struct {
		name     string
		distance int
	}
	var near []candidate
	wrong = strings.ToLower(wrong)
	limit := min(1+len(wrong)/4, 4)
	for name := range known {
		lower, distance := strings.ToLower(name), limit+1
		if max(len(lower)-len(wrong), len(wrong)-len(lower)) <= limit {
			distance = levenshtein.ComputeDistance(wrong, lower)
		}
		switch {
		case strings.HasSuffix(lower, "/"+wrong) || strings.HasSuffix(wrong, "/"+lower):
			distance = 0
		case len(wrong) > 2 && strings.Contains(lower, wrong):
			distance = min(distance, limit)
		}
		if distance <= limit {
			near = append(near, candidate{name, distance})
		}
	}
	if len(near) == 0 {
		return ""
	}
	slices.SortFunc(near, func(a, b candidate) int {
		return cmp.Or(a.distance-b.distance, len(a.name)-len(b.name), strings.Compare(a.name, b.name))
	})
	return "; did you mean " + QuoteAll(lists.Map(near[:min(len(near), most)], func(c candidate) string { return c.name })) + "?"
}
