"""Writes the model and files that the command's tests use, and TensorFlow's answers for them."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from make_workloads import Outputs, save
from PIL import Image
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

    def people(name: tf.Tensor, age: tf.Tensor, income: tf.Tensor, member: tf.Tensor) -> Outputs:
        return {"who": tf.identity(name), "next": age + 1, "twice": 2 * income, "guest": ~member}

    def positive(x: tf.Tensor) -> Outputs:
        tf.debugging.assert_positive(x, message="x must be positive")
        return echo(x)

    def total(x: tf.Tensor) -> Outputs:
        return {"y": tf.reduce_sum(x, -1)}

    def channel_means(x: tf.Tensor) -> Outputs:
        return {"y": tf.reduce_mean(x, [1, 2])}

    def lengths(x: tf.Tensor) -> Outputs:
        return {"y": tf.strings.length(x)}

    person = {
        "name": ([None], tf.string),
        "age": ([None], tf.int64),
        "income": ([None, 1], tf.float32),
        "member": ([None], tf.bool),
    }
    save(
        OUT / "model",
        tf.Module(),
        serving_default=(mixed, {"ids": ([None], tf.int64), "raw": ([None], tf.string), "x": ([None], tf.float32)}),
        batch=(echo, {"x": ([None, 4, 6, 3], tf.float32)}),
        single=(echo, {"x": ([None, None, 3], tf.uint8)}),
        gray=(echo, {"x": ([None, 8, 10], tf.uint8)}),
        encoded=(decode, {"x": ([], tf.string)}),
        first=(echo, {"x": ([None, 3, None, None], tf.float32)}),
        means=(channel_means, {"x": ([None, None, None, 3], tf.float32)}),
        lengths=(lengths, {"x": ([None], tf.string)}),
        logits=(echo, {"x": ([None, 3], tf.float32)}),
        people=(people, person),
        positive=(positive, {"x": ([None], tf.float32)}),
        row_sums=(total, {"x": ([None, None], tf.int64)}),
        total=(total, {"x": ([None], tf.int64)}),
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
    batch = tf.image.resize([pixels, tf.io.decode_image(jpeg, 3)], (4, 6))
    bicubic = np.asarray(Image.fromarray(pixels).resize((5, 4), Image.Resampling.BICUBIC), np.float32)
    resized = {
        "bicubic": tf.image.resize(pixels, (4, 6), "bicubic"),
        "letterbox": tf.image.resize_with_pad(pixels, 5, 5),
        "crop": tf.image.resize(pixels, (4, 5))[:, 1:4],
        "config": (bicubic / 255 - 0.5) / 0.5,
    }
    first = {name: np.transpose(image, (2, 0, 1))[None] for name, image in resized.items()}
    expected = {"batch": (batch - 127.5) / 127.5, "single": pixels, "gray": gray[None, ..., 0], **first}
    np.savez(OUT / "expected.npz", allow_pickle=False, **expected)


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
    write_tensors()
    rows = np.float32((np.arange(8)[:, None] - 4) * (np.arange(64) % 8) / 8)  # mlp_request in lib.sh
    mlp = tf.saved_model.load(str(REPO / "testdata" / "models" / "mlp"))
    np.save(OUT / "quickstart.npy", mlp.signatures["serving_default"](x=rows)["output_0"])
