package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tensorbridge/tensorbridge/internal/imageinput"
	"github.com/tensorbridge/tensorbridge/tensor"
	"github.com/tensorbridge/tensorbridge/tensor/images"
	"github.com/tensorbridge/tensorbridge/tf"
)

var (
	fits    = map[string]images.Fit{"stretch": images.Stretch, "crop": images.CenterCrop, "letterbox": images.Letterbox}
	methods = map[string]images.Method{
		"bilinear": images.Bilinear, "nearest": images.Nearest, "bicubic": images.Bicubic,
		"bilinear-antialias": images.Antialias, "bicubic-antialias": images.BicubicAntialias,
		"pillow-bilinear": images.PillowBilinear, "pillow-bicubic": images.PillowBicubic,
	}
)

// none turns off a file that would be found in the model's folder.
const none = "none"

// imageFlags say how image files become pixels.
type imageFlags struct {
	set                             *pflag.FlagSet
	options                         images.Options
	size, fit, method, preprocessor string
}

func (f *imageFlags) addTo(cmd *cobra.Command) {
	set, o := pflag.NewFlagSet("images", pflag.ContinueOnError), &f.options
	set.SortFlags = false
	set.StringVar(&f.preprocessor, "preprocessor", "", "prepare images as this Hugging Face `FILE` says, or none (default: the model's preprocessor_config.json)")
	set.StringVar(&f.size, "size", "", "resize images to `HEIGHTxWIDTH`, or to a square (default: the input's size)")
	set.StringVar(&f.fit, "fit", "", "give images their proportions in this `WAY`: stretch (default), crop or letterbox")
	set.IntVar(&o.ShorterSide, "shorter-side", 0, "resize until the shorter side has this many `PIXELS`, then crop the centre")
	set.Uint8Var(&o.Background, "background", 0, "pad with this `LEVEL`, from 0 to 255")
	set.StringVar(&f.method, "resize", "", "resize by this `METHOD`: bilinear (default), bicubic, nearest,\nbilinear-antialias, bicubic-antialias, pillow-bilinear or pillow-bicubic")
	set.BoolVar(&o.ChannelsFirst, "channels-first", false, "put channels before height and width, where the input's shape does not tell")
	set.BoolVar(&o.AccurateJPEG, "accurate-jpeg", false, "decode JPEG with the accurate DCT, as Pillow does")
	set.Float32SliceVar(&o.Mean, "mean", nil, "subtract these `NUMBERS` from pixels: one, or one for each channel")
	set.Float32SliceVar(&o.Std, "std", nil, "then divide by these `NUMBERS`")
	set.Lookup("mean").DefValue, set.Lookup("std").DefValue = "", ""
	f.set = set
	cmd.Flags().AddFlagSet(set)
	completeWith(cmd, "fit", slices.Sorted(maps.Keys(fits))...)
	completeWith(cmd, "resize", slices.Sorted(maps.Keys(methods))...)
	for _, name := range []string{"size", "shorter-side", "background", "mean", "std"} {
		completeWith(cmd, name)
	}
}

// given names the flags of this group that are on the command line.
func (f *imageFlags) given() string {
	var names []string
	f.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			names = append(names, "--"+flag.Name)
		}
	})
	return strings.Join(names, ", ")
}

func (f *imageFlags) checkUnused() error {
	if given := f.given(); given != "" {
		return usageErrorf("%s can apply only to images, and there is none", given)
	}
	return nil
}

// feeder prepares images for an input of the model at modelPath. Call it once the
// model has loaded: the process's first session sizes the threads of all.
func (f *imageFlags) feeder(modelPath string, spec tf.Spec) (*imageinput.Feeder, error) {
	if given := f.given(); given != "" && spec.DType == tensor.String {
		return nil, usageErrorf("the model decodes the file itself, so %s cannot apply", given)
	}
	config := f.preprocessor
	// A model that takes whole numbers or files has its preprocessing inside.
	if config == "" && imageinput.TakesFloats(spec) {
		config = besideModel(modelPath, "preprocessor_config.json")
	}
	o, err := readPreprocessor(config)
	if err != nil {
		return nil, fmt.Errorf("%w\nPass --preprocessor none, and describe the steps with --size, --mean and the like", err)
	}
	if err := f.override(&o); err != nil {
		return nil, err
	}
	feeder, err := imageinput.New(spec, o)
	switch {
	case errors.Is(err, imageinput.ErrNoSize):
		return nil, usageErrorf("%w: pass --size", inputError(spec, err))
	case errors.Is(err, imageinput.ErrSize) && f.size == "":
		return nil, fmt.Errorf("%w, by %s\nPass --size, or --preprocessor none", inputError(spec, err), config)
	case err != nil:
		return nil, inputError(spec, err)
	}
	return feeder, nil
}

func inputError(spec tf.Spec, err error) error {
	return fmt.Errorf("input %q, which takes %v: %w", spec.Name, spec, err)
}

func readPreprocessor(path string) (o images.Options, err error) {
	if path == "" || path == none {
		return o, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return o, err
	}
	if o, err = images.ParsePreprocessorConfig(data); err != nil {
		return o, fmt.Errorf("%s: %w", path, err)
	}
	return o, nil
}

// override puts the flags in place of what a config says.
func (f *imageFlags) override(o *images.Options) (err error) {
	if f.size != "" {
		height, width, both := strings.Cut(strings.ToLower(f.size), "x")
		if !both {
			width = height
		}
		o.Height, _ = strconv.Atoi(height) // 0 if it is no number
		o.Width, _ = strconv.Atoi(width)
		if min(o.Height, o.Width) < 1 {
			return usageErrorf("--size is a number, or HEIGHTxWIDTH as in 480x640, and not %q", f.size)
		}
		if o.ShorterSide > 0 { // the config's would not suit another size
			o.ShorterSide, o.Fit = 0, images.CenterCrop
		}
	}
	if f.fit != "" {
		if o.Fit, err = choose("--fit", f.fit, fits); err != nil {
			return err
		}
		if f.options.ShorterSide != 0 && o.Fit != images.CenterCrop {
			return usageErrorf("--shorter-side crops, so it cannot go with --fit %s", f.fit)
		}
		if o.Fit != images.CenterCrop {
			o.ShorterSide = 0
		}
	}
	if f.method != "" {
		if o.Resize, err = choose("--resize", f.method, methods); err != nil {
			return err
		}
	}
	if f.set.Changed("mean") || f.set.Changed("std") { // half of a config's pair would mean nothing
		o.Mean, o.Std = f.options.Mean, f.options.Std
	}
	if f.set.Changed("channels-first") {
		o.ChannelsFirst = f.options.ChannelsFirst
	}
	if f.set.Changed("accurate-jpeg") {
		o.AccurateJPEG = f.options.AccurateJPEG
	}
	o.ShorterSide, o.Background = cmp.Or(f.options.ShorterSide, o.ShorterSide), f.options.Background
	return nil
}

func choose[T any](flag, name string, choices map[string]T) (T, error) {
	choice, ok := choices[name]
	if !ok {
		return choice, usageErrorf("%s is one of %s, and not %q", flag, strings.Join(slices.Sorted(maps.Keys(choices)), ", "), name)
	}
	return choice, nil
}
