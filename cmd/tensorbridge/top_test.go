package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Their softmax is 1/8, 5/8 and 2/8.
const logits = `[0, 1.6094379, 0.6931472]`

func TestTopPrintsATableOfTheBestClasses(t *testing.T) {
	labels := tempFile(t, "labels.txt", []byte("cat\ndog\x1b\nbird, small\n"))
	assert.Equal(t, `SCORE   CLASS  LABEL
0.6250  1      dog\x1b
0.2500  2      bird, small
0.1250  0      cat
`, succeed(t, `{"inputs": [`+logits+`]}`, "run", model, "-s", "logits", "--json", "-", "--softmax", "--labels", labels))

	assert.Equal(t, `ROW  SCORE   CLASS
0    1.6094  1
1    7.0000  0
`, succeed(t, `{"inputs": [`+logits+`, [7, 7, 7]]}`, "run", model, "-s", "logits", "--json", "-", "--top", "1"))

	assert.Regexp(t, `^FILE +SCORE +CLASS\n(testdata/gray.png +[\d.]+ +0\n){2}$`,
		succeed(t, "", "run", model, "-s", "means", "-i", "testdata/gray.png", "-i", "testdata/gray.png", "--top", "1"))
}

func TestLabelsComeFromTheModelsConfig(t *testing.T) {
	run := func(config string, flags ...string) string {
		folder := modelWith(t, ".", map[string]string{"config.json": config})
		return succeed(t, `{"instances": [[1, 3, 2]]}`, append(flags, "run", folder, "-s", "logits", "--json", "-", "--top=2", "-o", "-")...)
	}
	const config, unnamed = `{"id2label": {"2": "c", "0": "a", "1": "b"}}`, `{"predictions": [{"class": [1, 2], "score": [3, 2]}]}`
	assert.JSONEq(t, `{"predictions": [{"class": [1, 2], "label": ["b", "c"], "score": [3, 2]}]}`, run(config))
	assert.JSONEq(t, unnamed, run(config, "--labels=none"))
	assert.JSONEq(t, unnamed, run(`{"id2label": {"0": "for", "1": "another output"}}`))
}

func TestLabelsMustMatchTheClassesOneForOne(t *testing.T) {
	labels := tempFile(t, "labels.txt", []byte("background\na\nb\nc\n"))
	r := invoke(`{"inputs": [`+logits+`]}`, "run", model, "-s", "logits", "--json", "-", "--labels", labels)
	assert.Equal(t, exitBadInput, r.code)
	assert.Contains(t, r.stderr, "4 labels, and the model has 3 classes")
}
