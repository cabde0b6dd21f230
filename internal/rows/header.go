package rows

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tensorbridge/tensorbridge/internal/errs"
	"github.com/tensorbridge/tensorbridge/tf"
)

// ErrNoColumn reports an input that no column is named for.
var ErrNoColumn = errors.New("no column")

// header finds columns by name.
type header struct {
	names  []string
	line   int
	folded map[string][]int
}

func fold(name string) string {
	return strings.ToLower(strings.TrimSpace(norm.NFC.String(name)))
}

func newHeader(names []string, line int) *header {
	h := &header{names, line, map[string][]int{}}
	for column, name := range names {
		h.folded[fold(name)] = append(h.folded[fold(name)], column)
	}
	return h
}

// find returns -1 if there is no such column. Case counts only if it tells two apart.
func (h *header) find(name string) (int, error) {
	columns := h.folded[fold(name)]
	if len(columns) == 0 {
		return -1, nil
	}
	if len(columns) > 1 {
		columns = slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return h.names[column] != name })
	}
	if len(columns) != 1 {
		return 0, fmt.Errorf("line %d has more than one column named %q", h.line, name)
	}
	return columns[0], nil
}

func (h *header) mustFind(name string) (int, error) {
	column, err := h.find(name)
	if column < 0 {
		return 0, fmt.Errorf("there is no column %q: %w", name, h.describe(name))
	}
	return column, err
}

// describe says what the header has instead of a name.
func (h *header) describe(wanted string) error {
	const most = 12
	if all := strings.Join(h.names, ""); !utf8.ValidString(all) || strings.Contains(all, "\x00") {
		return errNotUTF8
	}
	shown := errs.QuoteAll(h.names)
	if n := len(h.names); n > most {
		shown = fmt.Sprintf("%s and so on to %q", errs.QuoteAll(h.names[:most-1]), h.names[n-1])
	}
	return fmt.Errorf("the first row, on line %d, must name the columns, and it has %s%s", h.line, shown, errs.Suggest(wanted, slices.Values(h.names)))
}

// columnsOf returns the columns that were chosen, or else the one with the input's
// name, or else NAME[0], NAME[1] and so on. It returns nil for a default value.
func (h *header) columnsOf(spec tf.Spec, chosen string) (columns []int, err error) {
	if chosen != "" {
		return h.list(chosen)
	}
	if column, err := h.find(spec.Name); err != nil || column >= 0 {
		return []int{column}, err
	}
	for {
		column, err := h.find(elementName(spec.Name, len(columns)))
		switch {
		case err != nil:
			return nil, err
		case column >= 0:
			columns = append(columns, column)
		case columns == nil && !spec.Optional:
			return nil, fmt.Errorf("input %q, which takes %v, has %w: %w", spec.Name, spec, ErrNoColumn, h.describe(spec.Name))
		default:
			return columns, nil
		}
	}
}

func elementName(name string, i int) string { return name + "[" + strconv.Itoa(i) + "]" }

// list reads NAME,NAME,FIRST..LAST. A name may itself hold a comma or dots.
func (h *header) list(chosen string) (columns []int, err error) {
	if column, err := h.find(chosen); err != nil || column >= 0 {
		return []int{column}, err
	}
	for part := range strings.SplitSeq(chosen, ",") {
		first, last, isRange := strings.Cut(part, "..")
		if !isRange || h.folded[fold(part)] != nil {
			first, last = part, part
		}
		from, fromErr := h.mustFind(first)
		to, toErr := h.mustFind(last)
		if err := cmp.Or(fromErr, toErr); err != nil {
			return nil, err
		}
		if from > to {
			return nil, fmt.Errorf("column %q comes after %q", first, last)
		}
		for column := from; column <= to; column++ {
			columns = append(columns, column)
		}
	}
	return columns, nil
}
