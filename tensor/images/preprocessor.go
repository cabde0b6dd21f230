package images

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"maps"
	"slices"
	"strings"
)

// ParsePreprocessorConfig reads a Hugging Face model's preprocessor_config.json,
// and returns the options that give its processor's pixel_values. It knows the
// processors of ViT, ConvNeXT, ResNet, BiT, DINOv2, CLIP, SigLIP, MobileNet,
// SegFormer, BEiT and DeiT. Any other is an error, as is a step that no option takes.
func ParsePreprocessorConfig(data []byte) (Options, error) {
	o, err := parsePreprocessorConfig(data)
	if err != nil {
		return Options{}, fmt.Errorf("images: parse preprocessor config: %w", err)
	}
	return o, nil
}

type preprocessorConfig struct {
	ProcessorType string `json:"image_processor_type"`
	ExtractorType string `json:"feature_extractor_type"` // the older name

	Resizes  bool       `json:"do_resize"`
	Size     configSize `json:"size"`
	Resample int        `json:"resample"`
	Crops    bool       `json:"do_center_crop"`
	CropSize configSize `json:"crop_size"`
	CropPart float64    `json:"crop_pct"`

	Rescales   bool    `json:"do_rescale"`
	Factor     float64 `json:"rescale_factor"`
	Normalizes bool    `json:"do_normalize"`
	Mean       numbers `json:"image_mean"`
	Std        numbers `json:"image_std"`
}

// configSize is a number, whose meaning depends on the processor, or an object.
type configSize struct {
	number        int
	Height, Width int
	ShortestEdge  int `json:"shortest_edge"`
	LongestEdge   int `json:"longest_edge"`
}

func (s *configSize) UnmarshalJSON(data []byte) error {
	type object configSize
	if string(data) != "null" {
		*s = configSize{}
	}
	if data[0] == '{' {
		return json.Unmarshal(data, (*object)(s))
	}
	return json.Unmarshal(data, &s.number)
}

// numbers is one number or a list.
type numbers []float64

func (n *numbers) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	*n = nil
	return json.Unmarshal(data, (*[]float64)(n))
}

// Pillow's numbers for the ways to resample.
const (
	resampleNearest  = 0
	resampleBilinear = 2
	resampleBicubic  = 3
)

// A processor holds what one class of transformers assumes where its config is silent.
type processor struct {
	size, cropSize, resample int
	byShorterSide            bool // what a size that is a number means
	mean, std                numbers
}

var (
	half                      = numbers{0.5}
	clipMean, clipStd         = numbers{0.48145466, 0.4578275, 0.40821073}, numbers{0.26862954, 0.26130258, 0.27577711}
	imageNetMean, imageNetStd = numbers{0.485, 0.456, 0.406}, numbers{0.229, 0.224, 0.225}

	processors = map[string]processor{
		"Beit":        {256, 224, resampleBicubic, false, half, half},
		"Bit":         {224, 224, resampleBicubic, true, clipMean, clipStd},
		"CLIP":        {224, 224, resampleBicubic, true, clipMean, clipStd},
		"ConvNext":    {384, 0, resampleBilinear, true, half, half},
		"DeiT":        {256, 224, resampleBicubic, false, half, half},
		"MobileNetV1": {256, 224, resampleBilinear, true, half, half},
		"MobileNetV2": {256, 224, resampleBilinear, true, half, half},
		"Segformer":   {512, 0, resampleBilinear, false, imageNetMean, imageNetStd},
		"Siglip":      {224, 0, resampleBicubic, false, half, half},
		"ViT":         {224, 0, resampleBilinear, false, half, half},
	}
	classSuffixes = strings.NewReplacer("ImageProcessorFast", "", "ImageProcessor", "", "FeatureExtractor", "")
)

func parsePreprocessorConfig(data []byte) (o Options, err error) {
	var c preprocessorConfig
	if err := json.Unmarshal(data, &c); err != nil {
		return o, err
	}
	class := cmp.Or(c.ProcessorType, c.ExtractorType)
	if class == "" && c.Size != (configSize{}) && !c.Crops && c.CropPart == 0 {
		class = "ViT" // whose configs are older than the field
	}
	name := classSuffixes.Replace(class)
	p, known := processors[name]
	if !known {
		return o, fmt.Errorf("its image_processor_type is %q, and the known ones are %s", class, strings.Join(slices.Sorted(maps.Keys(processors)), ", "))
	}
	c = preprocessorConfig{
		Resizes: true, Size: configSize{number: p.size}, Resample: p.resample,
		Crops: p.cropSize > 0, CropSize: configSize{number: p.cropSize}, CropPart: 224.0 / 256,
		Rescales: true, Factor: 1.0 / 255, Normalizes: true, Mean: p.mean, Std: p.std,
	}
	if err := json.Unmarshal(data, &c); err != nil {
		return o, err
	}
	c.Crops = c.Crops && p.cropSize > 0 // the others ignore the field
	o = Options{ChannelsFirst: true, AccurateJPEG: true}
	if o.Resize, known = map[int]Method{resampleNearest: Nearest, resampleBilinear: PillowBilinear, resampleBicubic: PillowBicubic}[c.Resample]; !known {
		return o, fmt.Errorf("its resample is %d, and the known ones are 0 (nearest), 2 (bilinear) and 3 (bicubic)", c.Resample)
	}
	if err := c.setSize(&o, name, p); err != nil {
		return o, err
	}
	c.setLevels(&o)
	_, _, err = o.formatFor([]image.Point{{1, 1}})
	return o, err
}

func (c *preprocessorConfig) setSize(o *Options, name string, p processor) error {
	size := c.Size
	if p.byShorterSide {
		size.ShortestEdge = cmp.Or(size.ShortestEdge, size.number)
	} else {
		size.Height, size.Width = cmp.Or(size.Height, size.number), cmp.Or(size.Width, size.number)
	}
	switch edge := size.ShortestEdge; {
	case !c.Resizes:
	case size.LongestEdge != 0 || (edge > 0) == (size.Height > 0) || name == "ConvNext" && edge <= 0:
		return errors.New("its size must be one shortest_edge, or a height and a width")
	case name != "ConvNext":
		o.Height, o.Width, o.ShorterSide = size.Height, size.Width, edge
	case edge >= 384: // from there on, ConvNeXT stretches
		o.Height, o.Width = edge, edge
	case c.CropPart < 0.01 || c.CropPart > 100:
		return fmt.Errorf("its crop_pct is %v", c.CropPart)
	default:
		o.Height, o.Width, o.ShorterSide = edge, edge, int(float64(edge)/c.CropPart)
	}
	if !c.Crops {
		return nil
	}
	height, width := cmp.Or(c.CropSize.Height, c.CropSize.number), cmp.Or(c.CropSize.Width, c.CropSize.number)
	switch {
	case min(height, width) < 1:
		return errors.New("its crop_size must be a number, or a height and a width")
	case o.ShorterSide == 0 && (height != o.Height || width != o.Width):
		return errors.New("it crops without resizing by the shorter side, which no option does")
	}
	o.Height, o.Width = height, width
	return nil
}

// setLevels folds rescaling and normalizing into one step.
func (c *preprocessorConfig) setLevels(o *Options) {
	if !c.Rescales {
		c.Factor = 1
	}
	if !c.Normalizes {
		c.Mean, c.Std = numbers{0}, numbers{1}
	}
	for _, mean := range c.Mean {
		o.Mean = append(o.Mean, float32(mean/c.Factor))
	}
	for _, std := range c.Std {
		o.Std = append(o.Std, float32(std/c.Factor))
	}
}
