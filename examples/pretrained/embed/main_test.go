package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBadRequestIsRefusedBeforeItReachesTheModel(t *testing.T) {
	for body, want := range map[string]string{
		`{"texts": "one"}`:           `the body must be {"texts"`,
		`{"texts": ["a"]} {}`:        `the body must be {"texts"`,
		"\ufeff" + `{"texts": [""]}`: "byte order mark",
		`{"text": ["a"]}`:            "1 to 256 strings, not 0",
		`{"texts": [` + strings.Repeat(`"a",`, maxTexts) + `"a"]}`:        "not 257",
		`{"texts": ["a", "` + strings.Repeat("b", maxTextBytes+1) + `"]}`: "text 1 has 4097 bytes",
		strings.Repeat(" ", maxBodyBytes+1):                               "up to 1048576 bytes",
	} {
		reply := httptest.NewRecorder()
		new(embedder).ServeHTTP(reply, httptest.NewRequest(http.MethodPost, "/embed", strings.NewReader(body)))
		assert.Equal(t, http.StatusBadRequest, reply.Code)
		assert.Contains(t, reply.Body.String(), want)
	}
}
