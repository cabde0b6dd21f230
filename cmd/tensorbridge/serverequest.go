package main

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/restjson"
	"github.com/tensorbridge/tensorbridge/serving"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tf"
)

// maxSpelledOut is about the most characters of a list in the printed request. The shell repeats a longer one's item.
const maxSpelledOut = 64

// printRequest prints a shell command that calls the model with zeros. If JSON
// suits none of its signatures, the command asks for its metadata.
func printRequest(w io.Writer, server *serving.Server, name, address string) {
	base := "http://" + address + "/v1/models/" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
	command := "curl " + shellQuote(base+"/metadata")
	_ = server.Use(serving.Target{Model: name}, func(m *tf.Model, _ int64) error {
		signatures := m.Signatures()
		if i := slices.IndexFunc(signatures, func(s tf.SignatureInfo) bool { return s.Key == "serving_default" }); i > 0 {
			signatures[0], signatures[i] = signatures[i], signatures[0]
		}
		for _, s := range signatures {
			if body, ok := zeroRequest(s); ok {
				command = body.curl(shellQuote(base + ":predict"))
				break
			}
		}
		return nil
	})
	_, _ = fmt.Fprintf(w, "Try it:\n  %s\n", command)
}

// shellText is one word for a POSIX shell.
type shellText struct {
	word     string
	repeated bool // it has a command in it
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func literal(text string) shellText { return shellText{word: shellQuote(text)} }

func joined(parts ...shellText) (all shellText) {
	for _, part := range parts {
		if strings.HasSuffix(all.word, "'") && strings.HasPrefix(part.word, "'") {
			all.word, part.word = all.word[:len(all.word)-1], part.word[1:]
		}
		all = shellText{all.word + part.word, all.repeated || part.repeated}
	}
	return all
}

func (body shellText) curl(address string) string {
	if body.repeated { // it may be too long for a program's argument, and printf is built in
		return fmt.Sprintf("printf %%s %s | curl -d @- %s", body.word, address)
	}
	return fmt.Sprintf("curl -d %s %s", body.word, address)
}

func zeroRequest(s tf.SignatureInfo) (body shellText, ok bool) {
	quoted := func(text string) string { return string(restjson.AppendString(nil, text)) }
	body = literal("{")
	if s.Key != "serving_default" {
		body = literal(`{"signature_name": ` + quoted(s.Key) + ", ")
	}
	body, separator := joined(body, literal(`"inputs": {`)), ""
	for _, in := range s.Inputs {
		zero, err := tensor.Zeros(in.DType, nil)
		element, jsonErr := restjson.AppendTensor(nil, zero)
		if err != nil || jsonErr != nil {
			return body, false
		}
		value := literal(string(element))
		for _, size := range slices.Backward(in.Shape) {
			value = listOf(value, size)
		}
		body, separator = joined(body, literal(separator+quoted(in.Name)+": "), value), ", "
	}
	return joined(body, literal("}}")), len(s.Outputs) > 0
}

// listOf gives a free dimension the size 1.
func listOf(item shellText, size int64) shellText {
	items := item
	if size == 0 {
		items = literal("")
	} else if size > 1 && size*int64(len(item.word)) > maxSpelledOut {
		items = shellText{fmt.Sprintf(`"$(yes %s | head -n %d | paste -sd, -)"`, item.word, size), true}
	} else {
		for range size - 1 {
			items = joined(items, literal(","), item)
		}
	}
	return joined(literal("["), items, literal("]"))
}
