package main

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const photos = "../../imagefiles/testdata/"

// modelWith copies the test model to a folder below a new one, which gets these files.
func modelWith(t *testing.T, below string, files map[string]string) string {
	t.Helper()
	root := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(root, below), os.DirFS(model)))
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o600))
	}
	return filepath.Join(root, below)
}

func TestImagesTakeTheLayoutOfTheInput(t *testing.T) {
	want := readArchive(t, "testdata/expected.npz")
	batch := runToArchive(t, "", model, "-s", "batch", "-i", "x=testdata/rgb.png", "-i", "testdata/gray.jpg", "--mean", "127.5", "--std", "127.5")
	assertClose(t, want["batch"], batch["y"], 1e-5)
	assertClose(t, want["single"], runToArchive(t, "", model, "-s", "single", "-i", "testdata/rgb.png")["y"], 0)
	assertClose(t, want["single"], runToArchive(t, "", model, "-s", "encoded", "-i", "testdata/rgb.png")["y"], 0)
	assertClose(t, want["gray"], runToArchive(t, "", model, "-s", "gray", "-i", "testdata/gray.png")["y"], 0)
}

func TestEachFormatGivesTensorFlowsPixelsUpright(t *testing.T) {
	want := readArchive(t, photos+"expected.npz")
	names := []string{"restarts.jpg", "turned.jpg", "turned6.png", "animated.gif", "rgb.bmp"}
	if strings.Contains(succeed(t, "", "doctor"), " 2.21.") {
		names = append(names, "lossy.webp", "animated.webp", "rgb.jxl")
	}
	for _, name := range names {
		require.Contains(t, want, name+"/3")
		assertClose(t, want[name+"/3"], runToArchive(t, "", model, "-s", "single", "-i", photos+name)["y"], 0)
	}
}

func TestFlagsPrepareImagesAsPythonDoes(t *testing.T) {
	want := readArchive(t, "testdata/expected.npz")
	for flags, name := range map[string]string{
		"--size 4x6 --resize bicubic": "bicubic",
		"--size 5 --fit letterbox":    "letterbox",
		"--size 4x3 --fit crop":       "crop",
		"--size 4x3 --shorter-side 4": "crop",
	} {
		got := runToArchive(t, "", append(strings.Fields(flags), model, "-s", "first", "-i", "testdata/rgb.png")...)
		assertClose(t, want[name], got["y"], 1e-3)
	}
}

func TestTheModelsPreprocessorConfigIsUsedUnlessFlagsSayOtherwise(t *testing.T) {
	want := readArchive(t, "testdata/expected.npz")
	config := map[string]string{
		"preprocessor_config.json": `{"image_processor_type": "ViTImageProcessor", "size": {"height": 4, "width": 5}, "resample": 3}`,
	}
	for _, below := range []string{".", "saved_model/1"} {
		args := []string{modelWith(t, below, config), "-s", "first", "-i", "testdata/rgb.png"}
		assertClose(t, want["config"], runToArchive(t, "", args...)["y"], 1e-5)
		for _, levels := range []string{"--std=1", "--preprocessor=none"} {
			assertClose(t, want["bicubic"], runToArchive(t, "", append(args, "--size=4x6", "--resize=bicubic", levels)...)["y"], 1e-3)
		}
	}
	folder := modelWith(t, ".", config)
	assertClose(t, want["single"], runToArchive(t, "", folder, "-s", "single", "-i", "testdata/rgb.png")["y"], 0)
	assert.Contains(t, invoke("", "run", folder, "-s", "batch", "-i", "testdata/rgb.png").stderr, "4 high and 5 wide, by "+folder)

	unknown := modelWith(t, ".", map[string]string{"preprocessor_config.json": `{"image_processor_type": "DetrImageProcessor"}`})
	assert.Contains(t, invoke("", "run", unknown, "-s", "batch", "-i", "testdata/rgb.png").stderr, "--preprocessor none")
}

func TestAModelThatTakesFilesGetsAnyImageButOneThatWouldCrashIt(t *testing.T) {
	gif := photos + "still.gif"
	info, err := os.Stat(gif)
	require.NoError(t, err)
	assert.Contains(t, succeed(t, "", "run", model, "-s", "lengths", "-i", gif), fmt.Sprintf("[%d]", info.Size()))

	webp := photos + "animated.webp"
	request := `{"inputs": [{"b64": "` + base64.StdEncoding.EncodeToString(read(t, webp)) + `"}]}`
	for _, r := range []result{invoke("", "run", model, "-s", "lengths", "-i", webp), invoke(request, "run", model, "-s", "lengths", "--json", "-")} {
		assert.Equal(t, exitBadInput, r.code)
		assert.Contains(t, r.stderr, "animated WebP with no alpha")
	}
}
