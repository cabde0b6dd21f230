package restjson

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"strings"
)

var (
	errNotNumber = errors.New("is not a JSON number")
	errNotWhole  = errors.New("is not a whole number")
	errNotBool   = errors.New("is neither true nor false")
	errRange     = errors.New("is out of range")
)

// decimal is a JSON number in its parts. The exponent keeps its sign.
type decimal struct {
	negative                  bool
	whole, fraction, exponent string
}

func cutDigits(s string) (digits, rest string) {
	n := 0
	for n < len(s) && s[n]-'0' <= 9 {
		n++
	}
	return s[:n], s[n:]
}

// cut reads the number that starts text, by JSON's grammar, and returns its length
// or 0. strconv is more lenient, and would let [1,000.5] pass for two numbers.
func (d *decimal) cut(text string) int {
	rest, negative := strings.CutPrefix(text, "-")
	d.negative = negative
	if d.whole, rest = cutDigits(rest); d.whole == "" || d.whole[0] == '0' && len(d.whole) > 1 {
		return 0
	}
	if rest != "" && rest[0] == '.' {
		if d.fraction, rest = cutDigits(rest[1:]); d.fraction == "" {
			return 0
		}
	}
	if len(rest) > 1 && rest[0]|0x20 == 'e' {
		signed := rest[1:]
		if rest = signed; rest[0] == '+' || rest[0] == '-' {
			rest = rest[1:]
		}
		var digits string
		if digits, rest = cutDigits(rest); digits == "" {
			return 0
		}
		d.exponent = signed[:len(signed)-len(rest)]
	}
	return len(text) - len(rest)
}

// bare consumes a word, and returns the bits of that fixed-width element.
func (e encoding) bare(s *scanner) (uint64, error) {
	var d decimal
	rest := s.rest()
	if n := d.cut(rest); n > 0 && e.kind != boolKind && (n == len(rest) || endsWord[rest[n]]) {
		s.pos += n
		if !e.isFloat() {
			return d.integer(e.bits, e.kind == signedKind)
		}
		if e.bits == 32 {
			if f, ok := d.float32(); ok {
				return uint64(math.Float32bits(f)), nil
			}
		}
		return e.float(rest[:n])
	}
	switch word := s.word(); {
	case e.kind == boolKind && word == "true":
		return 1, nil
	case e.kind == boolKind && word == "false":
		return 0, nil
	case e.kind == boolKind:
		return 0, errNotBool
	case e.isFloat() && (word == "NaN" || word == "Infinity" || word == "-Infinity"):
		return e.float(word)
	}
	return 0, errNotNumber
}

// parse is bare for a whole text.
func (e encoding) parse(text string) (uint64, error) {
	s := scanner{data: []byte(text)}
	bits, err := e.bare(&s)
	if s.pos < len(text) {
		return 0, cmp.Or(err, errNotNumber)
	}
	return bits, err
}

func (e encoding) float(word string) (uint64, error) {
	f, err := strconv.ParseFloat(word, e.bits)
	switch {
	case err != nil:
		return 0, errRange
	case e.bits == 32:
		return uint64(math.Float32bits(float32(f))), nil
	}
	return math.Float64bits(f), nil
}

// float32 spares strconv a second reading of a plain number, which is half of an image's time.
// The quotient is within two units of a float64's last place, so it rounds to the
// nearest float32 unless it is about halfway between two. It then reports false.
func (d *decimal) float32() (_ float32, ok bool) {
	const exactPowers = 22 // of ten, in a float64
	if d.exponent != "" || len(d.fraction) > exactPowers {
		return 0, false
	}
	var digits uint64
	for _, part := range [...]string{d.whole, d.fraction} {
		for i := range len(part) {
			if digits >= 1e18 {
				return 0, false
			}
			digits = 10*digits + uint64(part[i]-'0')
		}
	}
	f := float64(digits) / math.Pow10(len(d.fraction))
	const halfway, margin = 1 << 28, 4 // a float32 drops 29 bits
	if dropped := math.Float64bits(f) % (2 * halfway); dropped >= halfway-margin && dropped <= halfway+margin {
		return 0, false
	}
	if d.negative {
		f = -f
	}
	return float32(f), true
}

// integer returns d in two's complement. It takes 7.0 and 7e3 too, and goes
// through no float, which would round.
func (d *decimal) integer(bits int, signed bool) (uint64, error) {
	digits, err := d.integerDigits()
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	most := uint64(math.MaxUint64) >> (64 - bits)
	switch {
	case signed && d.negative:
		most = most/2 + 1
	case signed:
		most /= 2
	case d.negative:
		most = 0
	}
	if err != nil || n > most {
		return 0, errRange
	}
	if d.negative {
		n = -n
	}
	return n, nil
}

func (d *decimal) integerDigits() (string, error) {
	if d.fraction == "" && d.exponent == "" {
		return d.whole, nil
	}
	digits := strings.TrimRight(d.whole+d.fraction, "0")
	if digits == "" {
		return "0", nil
	}
	// An absent exponent gives 0 and a huge one is clamped, which both suit.
	exponent, _ := strconv.ParseInt(d.exponent, 10, 40)
	zeros := exponent + int64(len(d.whole)-len(digits))
	if zeros < 0 {
		return "", errNotWhole
	}
	if zeros > 20 {
		return "", errRange
	}
	return digits + strings.Repeat("0", int(zeros)), nil
}
