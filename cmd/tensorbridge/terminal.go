package main

import (
	"encoding/json"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
)

// escape spells out, as Go would, whatever does not print and is not in keep.
func escape(s, keep string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if invalid := r == utf8.RuneError && size == 1; invalid || !unicode.IsGraphic(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// printableLines makes a message safe for a terminal, and keeps its layout.
func printableLines(s string) string { return escape(s, "\n\t") }

// printableWriter is for text that goes to a terminal, in whole lines.
type printableWriter struct{ to io.Writer }

func (w printableWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(w.to, printableLines(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// table is rows of cells, which may hold any text.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) write(w io.Writer) error {
	var aligned, out strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for _, cell := range row {
			_, _ = io.WriteString(columns, escape(cell, "")+"\t") // a Builder does not fail
		}
		_, _ = io.WriteString(columns, "\n")
	}
	_ = columns.Flush()
	for line := range strings.Lines(aligned.String()) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// text is a string from a file. In JSON it escapes the controls that
// encoding/json lets through.
type text string

func (t text) MarshalJSON() ([]byte, error) { return restjson.AppendString(nil, string(t)), nil }

// report is something that the command shows in either form.
type report interface{ table() table }

func show(w io.Writer, r report, asJSON bool) error {
	if !asJSON {
		return r.table().write(w)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}
