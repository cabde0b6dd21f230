"""Writes imagefiles/testdata: image files, and the pixels that they must give.

expected.npz is keyed "FILE/CHANNELS". The pixels are tf.io.decode_image's wherever that
works and is right, and otherwise Pillow's. "FILE/accurate" is Pillow's for a JPEG. The
JPEG XL files need the package pillow-jxl-plugin.
"""

import struct
from pathlib import Path
from typing import Any

import numpy as np
import pillow_jxl  # noqa: F401 (registers the format)
import tensorflow as tf
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

ROOT = Path(__file__).resolve().parent.parent
OUT = ROOT / "imagefiles/testdata"
RGBA = Image.open(ROOT / "tensor/images/testdata/rgba.png")
RGB = RGBA.convert("RGB")
# TensorFlow ignores the first one's palette, and crashes on the second.
ONLY_PILLOW = ("palette.bmp", "animated.webp")


def exif(orientation: int) -> bytes:
    tags = Image.Exif()
    tags[ExifTags.Base.Orientation] = orientation
    return tags.tobytes()


def red_gif(*sizes: tuple[int, int]) -> bytes:
    """Frames on a screen of 1 by 1, which Pillow cannot write."""
    data = b"GIF89a" + struct.pack("<HHBBB", 1, 1, 0x80, 0, 0) + b"\0\0\0\xff\0\0"
    for width, height in sizes:
        clear, red, end = 4, 1, 5
        codes = [clear, red] * (width * height) + [end]
        packed = sum(code << 3 * i for i, code in enumerate(codes)).to_bytes(len(codes) * 3 // 8 + 1, "little")
        data += b"," + struct.pack("<HHHHBBB", 0, 0, width, height, 0, 2, len(packed)) + packed + b"\0"
    return data + b";"


def write_files() -> None:
    RGB.save(OUT / "restarts.jpg", progressive=True, restart_marker_blocks=1)
    srgb = PngImagePlugin.PngInfo()
    srgb.add(b"sRGB", b"\0")
    RGB.save(OUT / "srgb.png", pnginfo=srgb)
    RGB.save(OUT / "still.gif")
    later = [ImageOps.invert(RGB), ImageOps.flip(RGB)]
    RGB.save(OUT / "animated.gif", save_all=True, append_images=later)
    (OUT / "growing.gif").write_bytes(red_gif((3, 2), (9, 8)))
    RGB.save(OUT / "rgb.bmp")
    RGBA.save(OUT / "rgba.bmp")
    RGB.convert("L").save(OUT / "gray.bmp")
    RGB.quantize(16).save(OUT / "palette.bmp")
    RGB.save(OUT / "lossy.webp")
    RGB.save(OUT / "lossless.webp", lossless=True)
    RGBA.save(OUT / "rgba.webp")
    RGB.save(OUT / "animated.webp", save_all=True, append_images=later)
    RGB.save(OUT / "rgb.jxl", lossless=True)
    RGBA.convert("LA").save(OUT / "gray_alpha.jxl", lossless=True)
    for orientation in range(1, 9):
        RGB.crop((2, 3, 13, 10)).save(OUT / f"turned{orientation}.png", exif=exif(orientation))
    RGB.save(OUT / "turned.jpg", exif=exif(6), quality=90)
    RGB.save(OUT / "turned.webp", exif=exif(8), lossless=True)
    (OUT / "turned.jxl").write_bytes(pillow_jxl.Encoder("RGB")((OUT / "turned.jpg").read_bytes(), 27, 21, True))


def upright(path: Path, mode: str) -> np.ndarray:
    return np.array(ImageOps.exif_transpose(Image.open(path)).convert(mode))


def expected_of(path: Path) -> dict[str, np.ndarray]:
    accurate = {"accurate": upright(path, "RGB")} if path.suffix == ".jpg" and path.stem != "cmyk" else {}
    if path.name == "turned.jpg":
        return accurate | {"3": np.rot90(tf.io.decode_image(path.read_bytes()), -1)}
    if path.name in ONLY_PILLOW or path.stem.startswith("turned") and path.suffix != ".jxl":
        return {"3": upright(path, "RGB"), "4": upright(path, "RGBA")}
    own = tf.io.decode_image(path.read_bytes(), expand_animations=False).numpy()
    own = Image.fromarray(own.squeeze(-1) if own.shape[-1] == 1 else own)
    found = {"3": np.array(own.convert("RGB")), "4": np.array(own.convert("RGBA"))}
    for channels in (1, 3, 4):
        try:
            found[str(channels)] = tf.io.decode_image(path.read_bytes(), channels, expand_animations=False).numpy()
        except tf.errors.InvalidArgumentError:
            continue  # it has no such conversion for this format
    if path.name == "bilevel.png":  # TensorFlow gives it an alpha of 1
        found["4"] = upright(path, "RGBA")
    return accurate | found


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    write_files()
    shared = ROOT / "tensor/images/testdata"
    paths = sorted([*shared.glob("*.png"), *shared.glob("*.jpg"), *(p for p in OUT.iterdir() if p.suffix != ".npz")])
    expected: dict[str, Any] = {f"{path.name}/{key}": v for path in paths for key, v in expected_of(path).items()}
    np.savez_compressed(OUT / "expected.npz", **expected)


if __name__ == "__main__":
    main()
