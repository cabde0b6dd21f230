package filekind

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gabriel-vasile/mimetype"
)

// HeadSize is how much of a file's start [Of] wants.
const HeadSize = 4096

// Class groups the kinds that are read alike.
type Class int

// The classes.
const (
	Unknown Class = iota // protobufs and flat files have no mark
	Text
	JSON
	Table // CSV or JSON Lines
	Image // of a format that TensorFlow decodes
	NumPy
	Zip // as a .npz is
	Other
)

// Kind is a likely kind. A file with no mark of its own can start like any other,
// so try its reader before refusing it.
type Kind struct {
	Class        Class
	name, advice string
}

// Err says what the file is, and what to do with one. It is nil if that is unknown.
func (k Kind) Err() error {
	switch {
	case k.name == "":
		return nil
	case k.advice == "":
		return errors.New("it is " + k.name)
	}
	return errors.New("it is " + k.name + ": " + k.advice)
}

const (
	toUnpack  = "unpack it first"
	toCSV     = "save it as CSV, for tensorbridge score"
	toScore   = "give it to tensorbridge score"
	toRun     = "give it to tensorbridge run with --input"
	toExport  = "in Python, run keras.models.load_model(file).export(folder), and use that folder"
	toConvert = "TensorFlow runs SavedModels, so export or convert the model to one"
)

// The formats that mimetype does not know.
var marks = []struct {
	offset int
	mark   string
	kind   Kind
}{
	{0, "\x93NUMPY", Kind{NumPy, "a NumPy array", toRun}},
	{0, "\x89HDF\r\n", Kind{Other, "an HDF5 file", "if it is a Keras model, then " + toExport}},
	{4, "TFL3", Kind{Other, "a TensorFlow Lite model", toConvert}},
	{0, "GGUF", Kind{Other, "a GGUF model", toConvert}},
	{0, "ARROW1", Kind{Other, "an Arrow file", toCSV}},
	{0, "version https://git-lfs", Kind{Other, "a Git LFS pointer, not the file itself", "run git lfs pull"}},
}

// byExtension has the formats that have no mark, or only a zip's.
var byExtension = map[string]Kind{
	".keras":       {Other, "a Keras file", toExport},
	".onnx":        {Other, "an ONNX model", toConvert},
	".pt":          {Other, "a PyTorch file", toConvert},
	".pth":         {Other, "a PyTorch file", toConvert},
	".safetensors": {Other, "a safetensors file", toConvert},
	".pkl":         {Other, "a Python pickle", "save arrays with numpy.save, and tables as CSV"},
	".tfrecord":    {Other, "a TFRecord file", ""},
	".npz":         {Zip, "a NumPy archive", toRun},
}

// detected is keyed by mimetype's extension for the format.
var detected = map[string]Kind{
	".txt":     {Text, "plain text", ""},
	".json":    {JSON, "JSON", "give a request to tensorbridge run with --json"},
	".csv":     {Table, "a CSV file", toScore},
	".tsv":     {Table, "a tab-separated file", toScore},
	".ndjson":  {Table, "a JSON Lines file", toScore},
	".html":    {Other, "a web page, perhaps from a download that failed", ""},
	".jpg":     {Image, "a JPEG image", toRun},
	".png":     {Image, "a PNG image", toRun},
	".gif":     {Image, "a GIF image", toRun},
	".bmp":     {Image, "a BMP image", toRun},
	".webp":    {Image, "a WebP image", toRun},
	".jxl":     {Image, "a JPEG XL image", toRun},
	".zip":     {Zip, "a zip archive", toUnpack},
	".tar":     {Other, "a tar archive", toUnpack},
	".gz":      {Other, "compressed with gzip", toUnpack},
	".bz2":     {Other, "compressed with bzip2", toUnpack},
	".xz":      {Other, "compressed with xz", toUnpack},
	".zst":     {Other, "compressed with Zstandard", toUnpack},
	".7z":      {Other, "a 7-Zip archive", toUnpack},
	".xlsx":    {Other, "an Excel workbook", toCSV},
	".xls":     {Other, "an Excel workbook", toCSV},
	".ods":     {Other, "an OpenDocument spreadsheet", toCSV},
	".parquet": {Other, "a Parquet file", toCSV},
}

// Of judges a file by its first [HeadSize] bytes. The path counts only where
// those say too little.
func Of(head []byte, path string) Kind {
	for _, m := range marks {
		if bytes.HasPrefix(head[min(m.offset, len(head)):], []byte(m.mark)) {
			return m.kind
		}
	}
	kind := detect(head)
	if named, ok := byExtension[strings.ToLower(filepath.Ext(path))]; ok && (kind.Class == Unknown || kind.Class == Zip) {
		named.Class = cmp.Or(kind.Class, Other)
		return named
	}
	return kind
}

// HoldsArrays reports whether a zip could be a .npz, though perhaps a damaged one.
func HoldsArrays(file io.ReaderAt, size int64) bool {
	archive, err := zip.NewReader(file, size)
	return err != nil || slices.ContainsFunc(archive.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, ".npy") })
}

func detect(head []byte) Kind {
	format := mimetype.Detect(head)
	for m := format; m != nil; m = m.Parent() {
		if kind, ok := detected[m.Extension()]; ok {
			return kind
		}
	}
	name := strings.ToUpper(strings.TrimPrefix(format.Extension(), "."))
	switch {
	case format.Parent() == nil:
		return Kind{}
	case strings.HasPrefix(format.String(), "image/"):
		return Kind{Other, "an image in the " + name + " format", "TensorFlow cannot decode that, so convert it to PNG or JPEG"}
	}
	return Kind{Other, "a file of type " + format.String(), ""}
}
