package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRunTakesEveryFormOfModel(t *testing.T) {
	const oneAndTwo, tripled = `{"inputs": [1, 2]}`, `{"outputs": [3, 6]}`
	for _, c := range []struct {
		request, want string
		args          []string
	}{
		{oneAndTwo, tripled, []string{models + "no_signature", "--fetch", "mul"}},
		{oneAndTwo, tripled, []string{models + "metagraph/model.meta", "--fetch", "mul:0"}},
		{oneAndTwo, tripled, []string{models + "text_form"}},
		{oneAndTwo, tripled, []string{models + "text_form/saved_model.pbtxt", "--feed", "x", "--fetch", "mul"}},
		{`{"inputs": ["a"]}`, `{"outputs": [4]}`, []string{models + "table_without_init"}},
	} {
		assert.JSONEq(t, c.want, succeed(t, c.request, append([]string{"run", "--json", "-"}, c.args...)...), "%s", c.args)
	}
}

func TestRunByTensorNamesSaysWhatIsMissing(t *testing.T) {
	for want, args := range map[string][]string{
		"--fetch must name":  {},
		`did you mean "mul"`: {"--fetch", "mull"},
		`"x" is missing`:     {"--fetch", "mul"},
		"cannot go with":     {"--feed", "x", "-s", "key"},
		"with --fetch":       {"-s", "key"},
	} {
		r := invoke("", append([]string{"run", models + "no_signature"}, args...)...)
		assert.NotZero(t, r.code)
		assert.Contains(t, r.stderr, want)
	}
}

func TestInspectListsTheOperationsOfWhatHasNoSignature(t *testing.T) {
	for _, path := range []string{"no_signature", "metagraph/model.meta", "metagraph/graph.pbtxt"} {
		assert.Regexp(t, `\nmul +Mul +float32\[-1\] `, succeed(t, "", "inspect", models+path), path)
	}
}
