package restjson

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

var (
	errNotNumber = errors.New("is not a JSON number")
	errNotWhole  = errors.New("is not a whole number")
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

// splitNumber holds word to JSON's grammar. strconv is more lenient, and would
// let [1,000.5] pass for two numbers.
func splitNumber(word string) (d decimal, ok bool) {
	word, d.negative = strings.CutPrefix(word, "-")
	d.whole, word = cutDigits(word)
	if d.whole == "" || d.whole[0] == '0' && len(d.whole) > 1 {
		return d, false
	}
	if rest, dot := strings.CutPrefix(word, "."); dot {
		if d.fraction, word = cutDigits(rest); d.fraction == "" {
			return d, false
		}
	}
	if word == "" {
		return d, true
	}
	if word[0]|0x20 != 'e' || len(word) == 1 {
		return d, false
	}
	d.exponent, word = word[1:], word[1:]
	if word[0] == '+' || word[0] == '-' {
		word = word[1:]
	}
	digits, rest := cutDigits(word)
	return d, digits != "" && rest == ""
}

func parseFloat(word string, bits int) (float64, error) {
	if _, ok := splitNumber(word); !ok {
		switch word {
		case "NaN":
			return math.NaN(), nil
		case "Infinity":
			return math.Inf(1), nil
		case "-Infinity":
			return math.Inf(-1), nil
		}
		return 0, errNotNumber
	}
	f, err := strconv.ParseFloat(word, bits)
	if err != nil {
		return 0, errRange
	}
	return f, nil
}

// parseInteger returns word in two's complement. It takes 7.0 and 7e3 too, and
// goes through no float, which would round.
func parseInteger(word string, bits int, signed bool) (uint64, error) {
	d, ok := splitNumber(word)
	if !ok {
		return 0, errNotNumber
	}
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

func (d decimal) integerDigits() (string, error) {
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
