package graphdef

import (
	"strings"

	"github.com/tensorbridge/tensorbridge/internal/tfpb"
)

// imageDecoders share one kernel, which tells a file's format from its contents.
var imageDecoders = anyOf(`DecodeImage DecodeJpeg DecodeAndCropJpeg DecodePng DecodeGif DecodeBmp DecodeWebP`)

const (
	// webPMark ends the name of the node that goes before a decoder.
	webPMark = "/mark_webp_alpha"
	// opaqueAnimation matches a WebP's header up to its flags, if those have animation (0x02)
	// and no alpha (0x10). The decoder itself refuses flags that have a reserved bit.
	opaqueAnimation   = `\A(RIFF\C{4}WEBPVP8X\C{4})[\x02\x06\x0a\x0e\x22\x26\x2a\x2e]`
	animatedWithAlpha = "\\1\x12"
)

// MarkWebPAlpha has every image decoder see an animated WebP as having alpha. For one
// without, TensorFlow 2.21 allocates three channels and writes four. It adds nothing
// to a graph that it has edited before.
func MarkWebPAlpha(def *tfpb.GraphDef) (changed bool) {
	mark := func(nodes []*tfpb.NodeDef, outputSuffix string) []*tfpb.NodeDef {
		for _, node := range nodes {
			if !imageDecoders.MatchString(node.Op) || len(node.Input) == 0 {
				continue
			}
			if from, _, _ := strings.Cut(node.Input[0], ":"); strings.HasSuffix(from, webPMark) {
				continue
			}
			nodes = append(nodes, &tfpb.NodeDef{
				Name: node.Name + webPMark, Op: "StaticRegexReplace", Input: []string{node.Input[0]}, Device: node.Device,
				Attr: Attrs{"pattern": String(opaqueAnimation), "rewrite": String(animatedWithAlpha), "replace_global": Bool(false)},
			})
			node.Input[0], changed = node.Name+webPMark+outputSuffix, true
		}
		return nodes
	}
	def.Node = mark(def.Node, "")
	for _, f := range def.GetLibrary().GetFunction() {
		f.NodeDef = mark(f.NodeDef, ":output:0")
	}
	return changed
}
