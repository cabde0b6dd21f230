"""Writes ops/vision/testdata/expected.npz: some inputs, and what Python makes of them.

"input/NAME" is an input. "CASE/NAME" is the result of a case of vision_test.go on it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
Case = Callable[[Any], Any]
im = tf.image

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 5, 7, 3), np.uint8)
IMAGES = {"bytes": PIXELS[0], "floats": PIXELS.astype(np.float32) / 255}
INTEGERS = "uint8 int8 uint16 int16 uint32 int32".split()  # Python's clamp overflows for int64
DTYPES = [*INTEGERS, "float16", "float32", "float64"]
FILTER = (np.arange(12, dtype=np.float32) / 10 - 0.5).reshape(2, 2, 3, 1)
BOXES = [[0.1, 0.2, 0.8, 0.9], [0.0, 0.0, 0.5, 0.4]]


def resizes() -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for method in "bilinear nearest bicubic area lanczos3 lanczos5 gaussian mitchellcubic".split():
        for antialias in (False, True):
            resize = partial(im.resize, size=(3, 9), method=method, antialias=antialias)
            cases[f"Resize {method}" + " antialias" * antialias] = resize
    return cases


def on_any_image() -> dict[str, Case]:
    def spread(x: Any, reduce: Any) -> Any:
        return reduce(np.float32(x), (-3, -2, -1), keepdims=True)

    return resizes() | {
        "Resize in proportion": lambda x: im.resize(x, (4, 4), preserve_aspect_ratio=True),
        "ResizeWithPad tall": lambda x: im.resize_with_pad(x, 8, 4),
        "ResizeWithPad wide": lambda x: im.resize_with_pad(x, 3, 9, "bicubic", antialias=True),
        "ResizeWithCropOrPad": lambda x: im.resize_with_crop_or_pad(x, 8, 4),
        "CentralCrop": lambda x: im.central_crop(x, 0.4),
        "CropToBoundingBox": lambda x: im.crop_to_bounding_box(x, 1, 2, 3, 4),
        "PadToBoundingBox": lambda x: im.pad_to_bounding_box(x, 1, 2, 7, 9),
        "FlipLeftRight": im.flip_left_right,
        "FlipUpDown": im.flip_up_down,
        "Transpose": im.transpose,
        **{f"Rot90 {k}": partial(im.rot90, k=k) for k in (-1, 0, 1, 2)},
        "RGBToGrayscale": im.rgb_to_grayscale,
        "GrayscaleToRGB": lambda x: im.grayscale_to_rgb(x[..., :1]),
        "AdjustBrightness": lambda x: im.adjust_brightness(x, 0.2),
        "AdjustContrast": lambda x: im.adjust_contrast(x, 1.7),
        "AdjustGamma": lambda x: im.adjust_gamma(x, 0.6, 1.1),
        "AdjustHue": lambda x: im.adjust_hue(x, -0.3),
        "AdjustSaturation": lambda x: im.adjust_saturation(x, 0.4),
        "PerImageStandardization": im.per_image_standardization,
        "Center": lambda x: np.float32(x) - spread(x, np.mean),
        "Scale": lambda x: (np.float32(x) - spread(x, np.min)) / spread(x, np.ptp) * 3 - 1,
        "CropAndResize": lambda x: im.crop_and_resize(tf.reshape(x, (-1, 5, 7, 3)), BOXES, [0, 0], (2, 3)),
    }


def on_floats() -> dict[str, Case]:
    def drawn(x: Any, colors: Any) -> Any:
        return im.draw_bounding_boxes(x, [BOXES, BOXES[::-1]], colors)

    def morphology(op: Any, x: Any, strides: list[int], rates: list[int], padding: str) -> Any:
        return op(x, FILTER[..., 0], [1, *strides, 1], padding, "NHWC", [1, *rates, 1])

    return {
        "RGBToHSV": im.rgb_to_hsv,
        "HSVToRGB": im.hsv_to_rgb,
        "RGBToYUV": im.rgb_to_yuv,
        "YUVToRGB": im.yuv_to_rgb,
        "Correlate": lambda x: tf.nn.conv2d(x, FILTER, [1, 2, 1, 1], "SAME"),
        "Convolve": lambda x: tf.nn.conv2d(x, FILTER[::-1, ::-1], 1, "VALID", dilations=[1, 1, 2, 1]),
        "Dilation2D": lambda x: morphology(tf.nn.dilation2d, x, [1, 2], [1, 1], "SAME"),
        "Erosion2D": lambda x: morphology(tf.nn.erosion2d, x, [1, 1], [2, 1], "VALID"),
        "SobelEdges": im.sobel_edges,
        "SobelY": lambda x: im.sobel_edges(x)[:, 1:-1, 1:-1, :1, 0],
        "SobelX": lambda x: im.sobel_edges(x)[:, 1:-1, 1:-1, :1, 1],
        "DrawBoundingBoxes": lambda x: drawn(x, None),
        "DrawBoundingBoxes in colour": lambda x: drawn(x, [[1.0, 0.5, 0.0]]),
        "ExtractGlimpse": lambda x: im.extract_glimpse(x, (2, 3), [[0.0, 0.0], [0.2, -0.3]]),
        "ExtractGlimpse outside": lambda x: im.extract_glimpse(x, (3, 3), [[-1, 5], [3, 0]], False, False, "zero"),
    }


def extremes(dtype: str) -> np.ndarray:
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return np.array([limits.min, 0, 1, 100, limits.max // 3, limits.max], dtype)
    return np.array([-60000, -1, -0.3, 0, 0.5, 0.999, 1, 1.5, 300.7, 60000], dtype)


def conversions(source: str, x: Any) -> dict[str, Any]:
    results = {}
    for dtype in DTYPES:
        # Python overflows float16 on the way to or from a wide integer.
        wide = "float16" in (source, dtype) and {source, dtype} & {"uint16", "uint32", "int32"}
        midway = im.convert_image_dtype(x, tf.float32) if wide else x
        results[f"ConvertImageDType {dtype}/{source}"] = im.convert_image_dtype(midway, dtype, saturate=True)
        results[f"SaturateCast {dtype}/{source}"] = tf.saturate_cast(x, dtype)
    return results


def files() -> dict[str, Any]:
    def read(name: str) -> Any:
        return tf.io.read_file(str(ROOT / "imagefiles/testdata" / name))

    def as_bytes(encoded: Any) -> np.ndarray:
        return np.frombuffer(encoded.numpy(), np.uint8)

    gray = tf.io.decode_image(read("srgb.png"), 1)
    return {
        "ReadImage": im.convert_image_dtype(gray, tf.float32),
        "DecodeImage": tf.io.decode_image(read("animated.gif"), expand_animations=False),
        "DecodeJPEG": im.decode_jpeg(read("turned.jpg"), ratio=2),
        "DecodePNG": im.decode_png(read("turned1.png"), 4, tf.uint16),
        "DecodeGIF": im.decode_gif(read("growing.gif")),
        "EncodeJPEG": as_bytes(im.encode_jpeg(PIXELS[0], quality=70)),
        "EncodePNG": tf.io.decode_png(im.encode_png(PIXELS[0])),
        "NonMaxSuppression": im.non_max_suppression([*BOXES, [0.1, 0.2, 0.8, 0.8]], [0.5, -1.0, 0.7], 3, 0.5),
    }


def main() -> None:
    inputs = IMAGES | {dtype: extremes(dtype) for dtype in DTYPES}
    arrays: dict[str, Any] = {f"input/{name}": x for name, x in inputs.items()}
    for name, x in IMAGES.items():
        cases = on_any_image() | (on_floats() if name == "floats" else {})
        arrays |= {f"{case}/{name}": apply(tf.constant(x)) for case, apply in cases.items()}
    for dtype in [d for d in DTYPES if d != "uint32"]:  # which Python cannot clamp
        arrays |= conversions(dtype, tf.constant(inputs[dtype]))
    arrays |= {f"{case}/bytes": result for case, result in files().items()}
    out = ROOT / "ops/vision/testdata"
    out.mkdir(exist_ok=True)
    np.savez_compressed(out / "expected.npz", **arrays)


if __name__ == "__main__":
    main()
