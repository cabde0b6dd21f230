package classes

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ParseLabels reads one label from each line, or JSON: a list, an object keyed by
// class number, or a Hugging Face config.json.
func ParseLabels(data []byte) ([]string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	text := string(data)
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, errors.New("the text is not UTF-8: save it as UTF-8")
	}
	switch start := strings.Join(strings.Fields(text[:min(len(text), 256)]), ""); {
	case strings.TrimSpace(text) == "":
		return nil, errors.New("it is empty")
	case strings.HasPrefix(start, "```"):
		return nil, errors.New("line 1 is a Markdown code fence: delete it, and the one at the end")
	case strings.HasPrefix(start, `["`):
		var labels []string
		err := json.Unmarshal(data, &labels)
		return labels, err
	case strings.HasPrefix(start, "{"):
		return parseObject(data)
	}
	var labels []string
	// An empty line keeps its place, since some lists leave gaps for unused classes.
	for line := range strings.Lines(lineEnds.Replace(strings.TrimRight(text, " \t\r\n"))) {
		labels = append(labels, strings.TrimSpace(line))
	}
	return labels, nil
}

func parseObject(data []byte) ([]string, error) {
	if labels, err := ConfigLabels(data); err != nil || labels != nil {
		return labels, err
	}
	var byNumber map[string]any
	if err := json.Unmarshal(data, &byNumber); err != nil {
		return nil, err
	}
	return inOrder(byNumber)
}

// ConfigLabels returns the id2label of a Hugging Face config.json, or nil if it has none.
func ConfigLabels(data []byte) ([]string, error) {
	var config struct {
		Labels map[string]any `json:"id2label"`
	}
	if err := json.Unmarshal(data, &config); err != nil || len(config.Labels) == 0 {
		return nil, err
	}
	return inOrder(config.Labels)
}

func inOrder(byNumber map[string]any) ([]string, error) {
	labels := make([]string, len(byNumber))
	for i := range labels {
		value := byNumber[strconv.Itoa(i)]
		if list, ok := value.([]any); ok && len(list) > 0 { // Keras's ImageNet index has ["n01440764", "tench"]
			value = list[len(list)-1]
		}
		switch value.(type) {
		case string, float64, bool:
			labels[i] = fmt.Sprint(value)
		default:
			return nil, fmt.Errorf(`it has no label for class %d: want {"0": "cat", "1": "dog"}, alone or as "id2label"`, i)
		}
	}
	return labels, nil
}
