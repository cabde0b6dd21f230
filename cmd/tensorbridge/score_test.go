package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const peopleCSV = "id,name,age,income,member\n007,=Zoë,31,1234.5,true\n8,\"Bob, Jr\",45,-0.25,false\n"

func TestScoreSendsColumnsToInputsByName(t *testing.T) {
	assert.Equal(t, "id,guest,next,twice,who\n007,false,32,2469.0,'=Zoë\n8,true,46,-0.5,\"Bob, Jr\"\n",
		succeed(t, peopleCSV, "score", model, "-", "-s", "people", "--keep", "id"))

	path := filepath.Join(t.TempDir(), "out.jsonl")
	assert.Empty(t, succeed(t, "", "score", model, tempFile(t, "in", []byte(peopleCSV)), "-s", "people", "--fetch", "who", "-k", "id", "-o", path))
	assert.Equal(t, `{"id":"007","who":"=Zoë"}`+"\n"+`{"id":"8","who":"Bob, Jr"}`+"\n", string(read(t, path)))

	assert.Equal(t, "y\n", succeed(t, "x\n", "score", models+"affine", "-"))
	assert.Equal(t, "y\n1.0\n2.0\n", succeed(t, "x\n1\n2\n", "score", model, "-", "-s", "chatty"))
}

func TestScoreKeepsEveryRowInOrderAcrossBatches(t *testing.T) {
	var in, want strings.Builder
	for i := range 1000 {
		length := 1 + i/7%3
		fmt.Fprintf(&in, `{"id": %d, "x": [%d%s]}`+"\n", i, i, strings.Repeat(", 1", length-1))
		fmt.Fprintf(&want, `{"id":%d,"y":%d}`+"\n", i, i+length-1)
	}
	assert.Equal(t, want.String(), succeed(t, in.String(), "score", model, "-", "-s", "row_sums", "-k", "id", "--batch-size", "5"))
}

func TestScoreGivesTheBestClasses(t *testing.T) {
	labels := tempFile(t, "labels", []byte("cat\ndog\nbird\n"))
	assert.Equal(t, "class,label,score\n1,dog,1.0\n0,cat,0.5\n",
		succeed(t, "a,b,c\n0,99,0\n0,0,-inf\n", "score", model, "-", "-s", "logits", "-c", "a..c", "--softmax", "--top", "1", "--labels", labels))
}

func TestScoreTakesFoldersOfImages(t *testing.T) {
	folder, png, gif := t.TempDir(), read(t, "testdata/rgb.png"), read(t, photos+"still.gif")
	require.NoError(t, os.Mkdir(filepath.Join(folder, "b"), 0o700))
	for name, data := range map[string][]byte{"c.PNG": png, "b/1.gif": gif, "a.png": png, "._a.png": {1}, "notes.txt": {1}} {
		require.NoError(t, os.WriteFile(filepath.Join(folder, name), data, 0o600))
	}
	assert.Equal(t, fmt.Sprintf("file,y\n%[1]s/a.png,%[2]d\n%[1]s/b/1.gif,%[3]d\n%[1]s/c.PNG,%[2]d\ntestdata/rgb.png,%[2]d\n", folder, len(png), len(gif)),
		succeed(t, "", "score", model, folder, "testdata/rgb.png", "-s", "lengths", "--batch-size", "3"))

	// Images of different sizes go one at a time, and give what run does.
	lines := strings.Split(succeed(t, "", "score", model, folder, "-s", "means", "--format", "jsonl"), "\n")
	require.Len(t, lines, 4)
	_, means, _ := strings.Cut(lines[1], `"y":`)
	assert.Contains(t, succeed(t, "", "run", model, "-s", "means", "-i", photos+"still.gif"), strings.TrimSuffix(means, "}"))
}

func TestAFailedJobNamesItsCauseAndLeavesNoFile(t *testing.T) {
	many := "x\n" + strings.Repeat("1\n", 300)
	cutShort := tempFile(t, "cut.jxl", read(t, photos+"rgb.jxl")[:2])
	for _, c := range []struct {
		code              int
		stdin, args, want string
	}{
		{exitBadInput, many + "one\n", "- -s positive", `stdin: line 302, column "x": "one"`},
		{exitFailure, many + "1\n-1\n1\n-1\n", "- -s positive", "stdin: line 303: "},
		{exitBadInput, "x\n\"[1,2,3]\"\n\"[1,2]\"\n", "- -s logits", "stdin: line 3: "},
		{exitBadInput, "a,b,c\n1,2,3\n", "- -s logits", "--column INPUT=FIRST..LAST"},
		{exitBadInput, "x;y\n1,5;a\n", "- -s positive", "--decimal-comma"},
		{exitBadInput, string(zipOf(t, "[Content_Types].xml", "xl/workbook.xml")), "- -s positive", "an Excel workbook"},
		{exitFailure, many, "- -s total", "cannot be split"},
		{exitUsage, many, "- -s positive --softmax", "one score for each row"},
		{exitUsage, many, "- -s positive --std 255", "only to images"},
		{exitUsage, "x,y\n1,2\n", "- -s positive -k y", "both a kept column and an output"},
		{exitBadInput, "", "testdata/rgb.png " + cutShort + " -s batch", "cut.jxl: JPEG XL"},
		{exitBadInput, "", "testdata/rgb.png testdata/ids.pb -s batch", "ids.pb: it is not a JPEG"},
		{exitBadInput, "", "testdata/rgb.png " + photos + "animated.webp -s lengths", "animated.webp: it is an animated WebP"},
		{exitBadInput, "", model + " -s batch", "holds no images"},
	} {
		folder := t.TempDir()
		r := invoke(c.stdin, append([]string{"score", model, "-o", filepath.Join(folder, "out.csv")}, strings.Fields(c.args)...)...)
		assert.Equal(t, c.code, r.code, c.args)
		assert.Contains(t, r.stderr, c.want, c.args)
		assert.Empty(t, entries(t, folder), c.args)
	}
}

func entries(t *testing.T, folder string) []os.DirEntry {
	t.Helper()
	found, err := os.ReadDir(folder)
	require.NoError(t, err)
	return found
}

func TestStoppingAJobRemovesItsUnfinishedFile(t *testing.T) {
	folder := t.TempDir()
	cmd := process(t, "", "score", models+"affine", "-", "-o", filepath.Join(folder, "out.csv"))
	cmd.Stdin = nil
	table, err := cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = table.Write([]byte("x\n" + strings.Repeat("1.000000\n", 1<<14)))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return len(entries(t, folder)) > 0 }, time.Minute, time.Millisecond)
	require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
	require.Error(t, cmd.Wait())
	assert.Equal(t, exitSignal+int(syscall.SIGTERM), cmd.ProcessState.ExitCode())
	assert.Empty(t, entries(t, folder))
}
