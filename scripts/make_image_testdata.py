"""Writes tensor/images/testdata: image files, and what TensorFlow makes of them.

expected.npz has "FILE/CHANNELS" for tf.io.decode_image, and
"resize/METHOD/CHANNELS/HEIGHTxWIDTH" for tf.image.resize of rgba.png.
fitted.npz has "METHOD/FIT/SHORTER_SIDE/CHANNELS/HEIGHTxWIDTH", also of rgba.png.
"""

import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

OUT = Path(__file__).resolve().parent.parent / "tensor/images/testdata"
HEIGHT, WIDTH = 21, 27
SIZES = [(8, 11), (23, 30), (1, 1), (21, 5), (3, 40)]


def picture() -> np.ndarray:
    """Gradients with hard coloured edges, and colour under transparent pixels."""
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    rgba = np.stack([x * 9, y * 12, (x + y) * 5, np.clip(x * 16 - 64, 0, 255)], -1)
    rgba[5:12, 7:16, :3] = (250, 10, 20)
    rgba[13:18, 2:9, :3] = (5, 30, 245)
    return rgba.astype(np.uint8)


def write_png16(name: str, samples: np.ndarray, color_type: int) -> None:
    """Pillow cannot write 16-bit colour."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    wide = (samples.astype(np.uint16) * 256 + 200).astype(">u2")
    (OUT / name).write_bytes(
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", WIDTH, HEIGHT, 16, color_type, 0, 0, 0))
        + chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row.tobytes() for row in wide)))
        + chunk(b"IEND", b"")
    )


def write_files() -> None:
    samples = picture()
    rgba = Image.fromarray(samples)
    rgb = rgba.convert("RGB")
    rgba.save(OUT / "rgba.png")
    rgb.save(OUT / "rgb.png")
    rgb.save(OUT / "rgb_keyed.png", transparency=(250, 10, 20))
    rgb.convert("L").save(OUT / "gray.png")
    rgba.convert("LA").save(OUT / "gray_alpha.png")
    rgb.convert("1").save(OUT / "bilevel.png")
    rgb.quantize(16).save(OUT / "palette.png", transparency=bytes([0, 128, 255, 7]))
    write_png16("gray16.png", samples[..., 0], 0)
    write_png16("rgb16.png", samples[..., :3], 2)
    write_png16("rgba16.png", samples, 6)
    for ratio in ("4:4:4", "4:2:2", "4:2:0"):
        rgb.save(OUT / f"ycbcr{ratio.replace(':', '')}.jpg", quality=90, subsampling=ratio)
    rgb.save(OUT / "progressive.jpg", quality=90, progressive=True)
    rgb.crop((5, 3, 9, 9)).save(OUT / "narrow.jpg", quality=90)
    rgb.convert("L").save(OUT / "gray.jpg", quality=90)
    rgb.convert("CMYK").save(OUT / "cmyk.jpg", quality=90)


def resize(source: np.ndarray, height: int, width: int, name: str) -> np.ndarray:
    if name.startswith("pillow"):
        # One channel at a time, because Pillow would weigh the colours by alpha.
        resample = Image.Resampling[name.removeprefix("pillow_").upper()]
        planes = [Image.fromarray(plane).resize((width, height), resample) for plane in source.transpose(2, 0, 1)]
        return np.stack([np.array(plane) for plane in planes], -1).astype(np.float32)
    method = name.removesuffix("antialias").strip("_") or "bilinear"
    return tf.image.resize(source, (height, width), method, antialias="antialias" in name).numpy().astype(np.float32)


def write_fitted(decoded: dict[str, Any]) -> None:
    fitted: dict[str, Any] = {}
    methods = "bilinear nearest antialias bicubic bicubic_antialias pillow_bilinear pillow_bicubic".split()
    other_channels = [("pillow_bicubic", 1), ("pillow_bilinear", 4), ("bicubic", 4)]
    for name, channels in [(name, 3) for name in methods] + other_channels:
        source = decoded[f"rgba.png/{channels}"]
        for height, width in [(8, 11), (23, 30), (21, 5), (1, 1)] if "_" in name or name == "bicubic" else []:
            fitted[f"{name}/stretch/0/{channels}/{height}x{width}"] = resize(source, height, width, name)
        # 27x21 covers 8x8 as 10x8, and 12x4 as 12x9. With a shorter side of 14 it is 18x14.
        for shorter, resized, (height, width) in [(0, (8, 10), (8, 8)), (0, (9, 12), (4, 12)), (14, (14, 18), (9, 11))]:
            cropped = tf.image.resize_with_crop_or_pad(resize(source, *resized, name), height, width)
            fitted[f"{name}/crop/{shorter}/{channels}/{height}x{width}"] = cropped.numpy()
        for height, width in [] if name.startswith("pillow") else [(12, 12), (6, 17)]:
            method = name.removesuffix("antialias").strip("_") or "bilinear"
            boxed = tf.image.resize_with_pad(source, height, width, method, antialias="antialias" in name)
            fitted[f"{name}/letterbox/0/{channels}/{height}x{width}"] = boxed.numpy()
    np.savez_compressed(OUT / "fitted.npz", **fitted)


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    write_files()
    expected: dict[str, Any] = {}
    for path in sorted([*OUT.glob("*.png"), *OUT.glob("*.jpg")]):
        # TensorFlow gives a JPEG no alpha, a CMYK one no gray, and an opaque
        # 1-bit PNG an alpha of 1 where 255 is meant.
        usual = (1, 3, 4) if path.suffix == ".png" else (1, 3)
        counts = {"cmyk": (3,), "bilevel": (1, 3)}.get(path.stem, usual)
        for channels in counts:
            expected[f"{path.name}/{channels}"] = tf.io.decode_image(path.read_bytes(), channels).numpy()
    for channels in (1, 3, 4):
        source = expected[f"rgba.png/{channels}"]
        for height, width in SIZES if channels == 3 else SIZES[:1]:
            for name in ("bilinear", "nearest", "antialias"):
                expected[f"resize/{name}/{channels}/{height}x{width}"] = resize(source, height, width, name)
    np.savez_compressed(OUT / "expected.npz", **expected)
    write_fitted(expected)


if __name__ == "__main__":
    main()
