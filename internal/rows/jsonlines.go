package rows

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/tf"
)

// jsonSource takes the keys of the first row for a header. A cell is the JSON of
// a value, or empty if the row lacks that key.
type jsonSource struct {
	lines   *bufio.Scanner
	line    int
	text    string // of a line that is read and not yet returned
	columns map[string]int
}

func openJSONLines(text io.Reader, inputs []tf.Spec) (source, *header, error) {
	s := &jsonSource{lines: bufio.NewScanner(text), columns: map[string]int{}}
	s.lines.Buffer(make([]byte, bufferSize), maxRowBytes)
	if err := s.advance(); err != nil {
		return nil, nil, err
	}
	var names []string
	add := func(key, _ string) {
		if _, known := s.columns[key]; !known {
			s.columns[key], names = len(names), append(names, key)
		}
	}
	if err := restjson.Members(s.text, add); err != nil {
		return nil, nil, s.notARow(err)
	}
	for _, spec := range inputs { // a later row may give what the first leaves to its default
		if spec.Optional && !slices.ContainsFunc(names, func(name string) bool { return fold(name) == fold(spec.Name) }) {
			add(spec.Name, "")
		}
	}
	return s, newHeader(names, s.line), nil
}

// advance moves to the next line that is not blank.
func (s *jsonSource) advance() error {
	for s.text == "" {
		s.line++
		if s.lines.Scan() {
			s.text = strings.TrimSpace(s.lines.Text())
			continue
		}
		if errors.Is(s.lines.Err(), bufio.ErrTooLong) {
			return fmt.Errorf("line %d: %w", s.line, errLongRow)
		}
		return cmp.Or(s.lines.Err(), io.EOF)
	}
	if !utf8.ValidString(s.text) {
		return fmt.Errorf("line %d: the text is not UTF-8: save it as UTF-8", s.line)
	}
	return nil
}

func (s *jsonSource) notARow(err error) error {
	if strings.Contains(s.text, "}\r{") {
		return fmt.Errorf("line %d: its rows end with carriage returns alone: save it with line feeds", s.line)
	}
	return fmt.Errorf("line %d: %w; JSON Lines has one whole object on each line", s.line, err)
}

func (s *jsonSource) next() (record, error) {
	if err := s.advance(); err != nil {
		return record{}, err
	}
	row := record{s.line, len(s.text), make([]string, len(s.columns))}
	var twice error
	err := restjson.Members(s.text, func(key, value string) {
		column, known := s.columns[key]
		switch {
		case known && row.cells[column] != "":
			twice = fmt.Errorf("line %d: the key %q is given twice", s.line, key)
		case known:
			row.cells[column] = value
		}
	})
	if err != nil {
		return record{}, s.notARow(err)
	}
	s.text = ""
	return row, twice
}
