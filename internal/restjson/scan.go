package restjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// scanner walks a request's text, which is valid UTF-8 and never changes.
type scanner struct {
	data []byte
	pos  int
}

// errorf reports a fault at the scanner's position.
func (s *scanner) errorf(format string, args ...any) error {
	before := s.data[:s.pos]
	line := 1 + bytes.Count(before, []byte("\n"))
	column := 1 + utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])
	return fmt.Errorf("line %d, column %d: %w", line, column, fmt.Errorf(format, args...))
}

// unexpected reports that want is not next, and names the usual reasons.
func (s *scanner) unexpected(want string) error {
	if s.peek(); s.pos == len(s.data) {
		return s.errorf("want %s, but the text ends here", want)
	}
	found, hint := s.excerpt(), ""
	switch first, _ := utf8.DecodeRuneInString(found); first {
	case '/', '#':
		hint = " (JSON has no comments)"
	case '\'', '‘', '’', '“', '”':
		hint = ` (JSON needs straight double quotes)`
	}
	return s.errorf("want %s, found %q%s", want, found, hint)
}

// excerpt returns the start of the next token.
func (s *scanner) excerpt() string {
	ahead := *s
	word := ahead.word()
	if word == "" {
		return string(s.data[s.pos:min(s.pos+1, len(s.data))])
	}
	return fmt.Sprintf("%.40s", word)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.pos < len(s.data); s.pos++ {
		if c := s.data[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.pos++
	return true
}

func byteSet(members string) (set [256]bool) {
	for _, c := range []byte(members) {
		set[c] = true
	}
	return set
}

var (
	endsWord  = byteSet(" \t\r\n,:[]{}\"")
	nestsText = byteSet("[]{}\"")
)

// rest shares the text.
func (s *scanner) rest() string {
	rest := s.data[s.pos:]
	return unsafe.String(unsafe.SliceData(rest), len(rest))
}

// word consumes a number or literal, unchecked. The result shares the text.
func (s *scanner) word() string {
	rest := s.rest()
	n := 0
	for n < len(rest) && !endsWord[rest[n]] {
		n++
	}
	s.pos += n
	return rest[:n]
}

// quoted consumes the string that is next and returns it with its quotes.
func (s *scanner) quoted() (raw []byte, plain bool, err error) {
	plain = true
	for i := s.pos + 1; i < len(s.data); i++ {
		switch c := s.data[i]; {
		case c == '"':
			raw, s.pos = s.data[s.pos:i+1], i+1
			return raw, plain, nil
		case c == '\\':
			plain = false
			i++
		case c < ' ':
			return nil, false, s.errorf("this string is not closed, or holds a raw line break or control character")
		}
	}
	return nil, false, s.errorf("this string is not closed")
}

// text consumes a string and returns a copy of its value.
func (s *scanner) text() (string, error) {
	if s.peek() != '"' {
		return "", s.unexpected("a string in double quotes")
	}
	start := *s
	raw, plain, err := s.quoted()
	if err != nil {
		return "", err
	}
	if plain {
		return string(raw[1 : len(raw)-1]), nil
	}
	var value string
	if err := json.Unmarshal(raw, &value); err != nil {
		return "", start.errorf("%w", err)
	}
	// encoding/json turns half of a surrogate pair into U+FFFD without a word.
	if n := strings.Count(value, "\ufffd"); n > 0 &&
		n > bytes.Count(raw, []byte("\ufffd"))+bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`)) {
		return "", start.errorf(`this string holds half of a surrogate pair; send raw bytes as {"b64": "..."}`)
	}
	return value, nil
}

// more consumes what follows an item of a list or object, and reports whether
// another item comes.
func (s *scanner) more(closer byte) (bool, error) {
	switch s.peek() {
	case closer:
		s.pos++
		return false, nil
	case ',':
		s.pos++
		if s.peek() == closer {
			return false, s.errorf("JSON allows no trailing comma before %c", closer)
		}
		return true, nil
	}
	return false, s.unexpected("a comma or " + string(closer))
}

// sequence consumes the list or object that is next, and counts its items.
func (s *scanner) sequence(closer byte, item func() error) (n int64, err error) {
	s.pos++
	for more := !s.accept(closer); more; n++ {
		if err = item(); err != nil {
			return 0, err
		}
		if more, err = s.more(closer); err != nil {
			return 0, err
		}
	}
	return n, nil
}

// object consumes the object that is next. member must consume each value.
func (s *scanner) object(member func(key string) error) error {
	_, err := s.sequence('}', func() error {
		key, err := s.text()
		if err != nil {
			return err
		}
		if !s.accept(':') {
			return s.unexpected("a colon")
		}
		s.peek()
		return member(key)
	})
	return err
}

// skip passes over a value, minding only brackets and strings. The value is
// checked when it is read.
func (s *scanner) skip() error {
	if !nestsText[s.peek()] {
		if s.word() == "" {
			return s.unexpected("a value")
		}
		return nil
	}
	var closers []byte
	for lookedTo := 0; ; {
		i, data := s.pos, s.data
		for i < len(data) && !nestsText[data[i]] {
			i++
		}
		s.pos = i
		switch c, open := s.peek(), len(closers); {
		case c == '"':
			if _, _, err := s.quoted(); err != nil {
				return err
			}
		case c == '[' && s.pos >= lookedTo:
			var list []byte
			if list, lookedTo = s.numbersAhead(); list == nil {
				lookedTo = max(lookedTo, s.pos+1)
				continue
			}
			s.pos += len(list)
		case c == '[' || c == '{':
			if open == maxNesting {
				return s.errorf("nested more than %d deep", maxNesting)
			}
			closers = append(closers, c+2) // in ASCII, ] and } are two past [ and {
			s.pos++
		case open == 0:
			return s.unexpected("a value")
		case c != closers[open-1]:
			return s.unexpected(string(closers[open-1]))
		default:
			closers = closers[:open-1]
			s.pos++
		}
		if len(closers) == 0 {
			return nil
		}
	}
}
