package rows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

type csvSource struct {
	reader  *csv.Reader
	text    *recorder
	columns int
}

// recorder holds the text that has been read and is not yet part of a row.
type recorder struct {
	from    io.Reader
	crLines bool // a carriage return alone ends a line
	held    bytes.Buffer
	offset  int64 // of held
	lines   int   // before held
}

func (r *recorder) Read(p []byte) (int, error) {
	if r.held.Len() > maxRowBytes {
		return 0, errLongRow
	}
	n, err := r.from.Read(p)
	for i := 0; r.crLines && i < n; i++ {
		if p[i] == '\r' {
			p[i] = '\n'
		}
	}
	r.held.Write(p[:n])
	return n, err
}

// take returns the text up to offset, which is valid until the next Read.
func (r *recorder) take(offset int64) []byte {
	text := r.held.Next(int(offset - r.offset))
	r.offset, r.lines = offset, r.lines+bytes.Count(text, []byte("\n"))
	return text
}

var (
	separatorLine = regexp.MustCompile(`^"?sep=([,;\t|])"?[\r\n]`) // Excel's
	quotedText    = regexp.MustCompile(`"[^"]*"`)
)

func openCSV(text io.Reader, head []byte) (source, *header, error) {
	unquoted := quotedText.ReplaceAll(bytes.TrimLeft(head, " \r\n"), nil)
	firstLine, lineEnd := unquoted, []byte(nil)
	if i := bytes.IndexAny(unquoted, "\r\n"); i >= 0 {
		firstLine, lineEnd = unquoted[:i], unquoted[i:]
	}
	separator := slices.MaxFunc([]byte(",;\t|"), func(a, b byte) int {
		return bytes.Count(firstLine, []byte{a}) - bytes.Count(firstLine, []byte{b})
	})
	declared := separatorLine.FindSubmatch(head)
	if declared != nil {
		separator = declared[1][0]
	}
	s := &csvSource{text: &recorder{from: text, crLines: len(lineEnd) > 1 && !bytes.HasPrefix(bytes.TrimLeft(lineEnd, "\r"), []byte("\n"))}}
	s.reader = csv.NewReader(s.text)
	s.reader.Comma, s.reader.FieldsPerRecord = rune(separator), -1
	s.reader.TrimLeadingSpace = separator != '\t' // it would trim empty cells away

	names, err := s.next()
	if err == nil && declared != nil {
		names, err = s.next()
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil, errors.New("it has no header")
	case err != nil:
		return nil, nil, err
	}
	s.columns = len(names.cells)
	return s, newHeader(names.cells, names.line), nil
}

func (s *csvSource) next() (record, error) {
	for {
		cells, err := s.reader.Read()
		if err != nil {
			return record{}, s.explain(err)
		}
		line, _ := s.reader.FieldPos(0)
		text := s.text.take(s.reader.InputOffset())
		empty := true
		for i, cell := range cells {
			if trimmed := strings.TrimSpace(cell); len(trimmed) < len(cell) && !isQuoted(cell, text) {
				cells[i] = trimmed
			}
			empty = empty && cells[i] == ""
		}
		switch {
		case empty && (s.columns != 1 || !isQuoted("", text)): // "" is a value where a row has no other
			continue
		case s.columns != 0 && len(cells) != s.columns:
			return record{}, s.wrongCount(line, len(cells))
		}
		return record{line, len(text), cells}, nil
	}
}

// isQuoted looks for a cell in its row's text, since package csv does not say.
func isQuoted(cell string, row []byte) bool {
	return strings.ContainsAny(cell, "\"\n") || bytes.Contains(row, []byte(`"`+cell+`"`))
}

func (s *csvSource) wrongCount(line, cells int) error {
	err := fmt.Errorf("line %d has %d cells, and the header has %d", line, cells, s.columns)
	if cells > s.columns {
		return fmt.Errorf("%w: a cell that holds %q must be in double quotes", err, s.reader.Comma)
	}
	return err
}

func (s *csvSource) explain(err error) error {
	if bad, ok := errors.AsType[*csv.ParseError](err); ok && s.text.held.Len() <= maxRowBytes {
		return fmt.Errorf(`line %d: %w; a cell that holds a quote must be in quotes, with its own doubled, as in "5"" disk"`, bad.StartLine, bad.Err)
	}
	if s.text.held.Len() > maxRowBytes {
		return fmt.Errorf("line %d: %w, or has a quote that is never closed", s.text.lines+1, errLongRow)
	}
	return err
}
