"""Writes the model and files that the command's tests use, and TensorFlow's answers for them."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from make_workloads import Outputs, save
from PIL import ExifTags, Image, ImageOps
from tensorflow.python.ops import list_ops, map_ops

REPO = Path(__file__).resolve().parent.parent
OUT = REPO / "cmd" / "tensorbridge" / "testdata"
ESCAPE = "\x1b[2J\u009b"


def write_model() -> None:
    def echo(x: tf.Tensor) -> Outputs:
        return {"y": tf.identity(x)}

    def chatty(x: tf.Tensor) -> Outputs:
        tf.print("a line from the model" + ESCAPE)
        tf.debugging.assert_positive(x, message="x must be positive")
        return echo(x)

    def abort() -> Outputs:
        with tf.control_dependencies([tf.raw_ops.Abort(error_msg="last words")]):
            return {"y": tf.timestamp()}

    def mixed(ids: tf.Tensor, raw: tf.Tensor, x: tf.Tensor) -> Outputs:
        return {"next": ids + 1, "raw": tf.identity(raw), "y": -x}

    def decode(x: tf.Tensor) -> Outputs:
        return {"y": tf.io.decode_png(x)}

    save(
        OUT / "model",
        tf.Module(),
        serving_default=(mixed, {"ids": ([None], tf.int64), "raw": ([None], tf.string), "x": ([None], tf.float32)}),
        batch=(echo, {"x": ([None, 4, 6, 3], tf.float32)}),
        single=(echo, {"x": ([None, None, 3], tf.uint8)}),
        gray=(echo, {"x": ([None, 8, 10], tf.uint8)}),
        encoded=(decode, {"x": ([], tf.string)}),
        chatty=(chatty, {"x": ([], tf.float32)}),
        abort=(abort, {}),
    )


def write_images() -> None:
    pixels = np.random.default_rng(1).integers(0, 256, (8, 10, 3), np.uint8)
    gray = pixels[..., :1]
    (OUT / "rgb.png").write_bytes(tf.io.encode_png(pixels).numpy())
    (OUT / "gray.png").write_bytes(tf.io.encode_png(gray).numpy())
    jpeg = tf.io.encode_jpeg(gray)
    (OUT / "gray.jpg").write_bytes(jpeg.numpy())
    batch = tf.image.resize([pixels, tf.io.decode_jpeg(jpeg, 3, dct_method="INTEGER_ACCURATE")], (4, 6))
    np.savez(OUT / "expected.npz", batch=(batch - 127.5) / 127.5, single=pixels, gray=gray[None, ..., 0])


def write_turned_images() -> None:
    folder = OUT / "turned"
    folder.mkdir(exist_ok=True)
    stored = Image.fromarray(np.random.default_rng(2).integers(0, 256, (2, 3, 3), np.uint8))
    upright: dict[str, Any] = {}
    for name in [f"{orientation}.png" for orientation in range(1, 9)] + ["6.jpg"]:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = int(name[0])
        stored.save(folder / name, exif=exif, subsampling=0)
        upright[name] = np.asarray(ImageOps.exif_transpose(Image.open(folder / name)))
    np.savez_compressed(folder / "upright.npz", **upright)


def write_tensors() -> None:
    np.save(OUT / "float64.npy", np.array([1.0, np.inf, 3.0]))
    (OUT / "ids.pb").write_bytes(tf.io.serialize_tensor(tf.constant([2**53, 0, -7], tf.int64)).numpy())

    slots = list_ops.tensor_list_reserve([], 2, tf.int32)
    inner = map_ops.tensor_map_insert(map_ops.empty_tensor_map(), 7, list_ops.tensor_list_set_item(slots, 1, 5))
    outer = map_ops.empty_tensor_map()
    for key, value in {"a": tf.constant([1.0, np.nan]), "inner": inner, ESCAPE: ESCAPE}.items():
        outer = map_ops.tensor_map_insert(outer, key, value)
    (OUT / "map.pb").write_bytes(tf.io.serialize_tensor(outer).numpy())

    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 2], "x")
        tf.matmul(x, tf.constant([[1.0], [2.0]], name="w"), name="y")
    (OUT / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())


if __name__ == "__main__":
    write_model()
    write_images()
    write_turned_images()
    write_tensors()
    rows = np.float32((np.arange(8)[:, None] - 4) * (np.arange(64) % 8) / 8)  # mlp_request in lib.sh
    mlp = tf.saved_model.load(str(REPO / "testdata" / "models" / "mlp"))
    np.save(OUT / "quickstart.npy", mlp.signatures["serving_default"](x=rows)["output_0"])
