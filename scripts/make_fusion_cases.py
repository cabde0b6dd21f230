"""Writes graphs that oneDNN's fusions get wrong, with their unfused answers, in tf/testdata/fusions."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
OUT = Path(__file__).resolve().parent.parent / "tf" / "testdata" / "fusions"
ROWS, IMAGE, VOLUME = (2, 3, 4), (2, 4, 4, 4), (1, 3, 3, 3, 2)


def noise(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def varying(x: tf.Tensor, value: Any) -> tf.Tensor:
    """The value, in a form that is no constant to TensorFlow, as a variable's is not."""
    return tf.where(tf.size(x) > 0, value, value + 1)


def moments(x: tf.Tensor, axes: list[int]) -> tuple[tf.Tensor, tf.Tensor]:
    mean = tf.reduce_mean(x, axes, keepdims=True)
    return mean, tf.reduce_mean(tf.math.squared_difference(x, mean), axes, keepdims=True)


def normalize(x: tf.Tensor, axes: list[int], scale: Any, find: Callable[..., Any] = moments) -> tf.Tensor:
    x = tf.sin(x / 16)  # so that epsilon matters
    return tf.nn.batch_normalization(x, *find(x, axes), scale + 1, scale, 1e-6)


def normalize_unfrozen(x: tf.Tensor) -> tf.Tensor:
    x = tf.sin(x / 16)
    mean, variance = moments(x, [2])
    return (x - mean) * tf.math.rsqrt(variance + 1e-6) * varying(x, noise(4)) + varying(x, noise(4) + 1)


def normalize_as_keras_2(x: tf.Tensor) -> tf.Tensor:
    """Over the last two axes."""
    shape = tf.shape(x)
    ones, zeros = tf.fill(shape[:1], 1.0), tf.fill(shape[:1], 0.0)
    y, _, _ = v1.nn.fused_batch_norm(tf.reshape(x, [1, shape[0], -1, 1]), ones, zeros, data_format="NCHW")
    return tf.reshape(y, shape) * noise(4) + (noise(4) + 1)


def attend_with_second_half(x: tf.Tensor) -> tf.Tensor:
    key, query = tf.split(x, 2, 3)
    return tf.matmul(query * 0.3, key, transpose_b=True) + noise(2, 1, 4, 4)


def leak_other_half(x: tf.Tensor) -> tf.Tensor:
    first, second = tf.split(x, 2, 2)
    return tf.maximum(first, 0.2 * second)


def convolve(x: tf.Tensor, padding: str) -> tf.Tensor:
    rank = len(x.shape)
    kernel = noise(*[2] * (rank - 2), x.shape[-1], 4)
    return (tf.nn.conv2d if rank == 4 else tf.nn.conv3d)(x, kernel, [1] * rank, padding)


def convolve_and_batch_norm(x: tf.Tensor) -> tf.Tensor:
    scale, offset, mean, variance = (varying(x, abs(noise(4)) + i) for i in range(4))
    return v1.nn.fused_batch_norm(convolve(x, "SAME"), scale, offset, mean, variance, is_training=False)[0]


def mish(x: tf.Tensor) -> tf.Tensor:
    return x * tf.tanh(tf.nn.softplus(x))


def almost_gelu(x: tf.Tensor) -> tf.Tensor:
    y = tf.nn.bias_add(x @ noise(4, 4), noise(4))
    return 0.5 * y * (1 + tf.math.erf(y * 0.7))


CASES: dict[str, tuple[tuple[int, ...], Callable[[tf.Tensor], tf.Tensor]]] = {
    "layer_norm": (ROWS, lambda x: normalize(x, [2], noise(4))),
    "layer_norm_across_functions": (ROWS, lambda x: normalize(x, [2], noise(4), tf.function(moments))),
    "layer_norm_unfrozen": (ROWS, normalize_unfrozen),
    "layer_norm_of_keras_2": (ROWS, normalize_as_keras_2),
    "instance_norm_with_one_scale": (IMAGE, lambda x: normalize(x, [1, 2], 2.0)),
    "layer_norm_over_two_axes": (IMAGE, lambda x: normalize(x, [2, 3], noise(4, 4))),
    "attention_after_split": (IMAGE, attend_with_second_half),
    "attention_with_larger_mask": ((1, 2, 4, 4), lambda x: tf.matmul(x, x + 1) * 0.3 + noise(3, 1, 4, 4)),
    "steep_leak": (ROWS, lambda x: tf.maximum(x, 2.0 * x)),
    "leak_after_split": (ROWS, leak_other_half),
    "padded_batch": (IMAGE, lambda x: convolve(tf.pad(x, [[1, 0], [1, 1], [1, 1], [0, 0]]), "VALID")),
    "padded_channels": (IMAGE, lambda x: convolve(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 1]]), "VALID")),
    "padded_twice_in_3d": (VOLUME, lambda x: convolve(tf.pad(x, [[0, 0], [1, 1], [1, 1], [1, 1], [0, 0]]), "SAME")),
    "tanh_after_batch_norm": (IMAGE, lambda x: tf.tanh(convolve_and_batch_norm(x))),
    "mish_after_batch_norm": (IMAGE, lambda x: mish(convolve_and_batch_norm(x))),
    "almost_gelu": ((3, 4), almost_gelu),
}


def write_graph() -> None:
    """Each case takes NAME/x, and gives NAME/y directly and NAME/called through a function."""
    arrays = {}
    unoptimized = v1.ConfigProto()
    unoptimized.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as graph:
        for name, (shape, compute) in CASES.items():
            with tf.name_scope(name):
                x = v1.placeholder(tf.float32, (None, *shape[1:]), "x")
                y = tf.identity(compute(x), "y")
                tf.identity(tf.function(compute, autograph=False)(x), "called")
            arrays[f"{name}/x"] = noise(*shape)
            with v1.Session(config=unoptimized) as session:
                arrays[f"{name}/y"] = session.run(y, {x: noise(*shape)})
    (OUT / "cases.pb").write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))
    np.savez(OUT / "cases.npz", **arrays)


def write_model() -> None:
    """A layer normalization with constant scale and shift, and epsilon 1e-6."""

    @tf.function(input_signature=[tf.TensorSpec([None, None, 4], name="x")])
    def serve(x: tf.Tensor) -> dict[str, tf.Tensor]:
        scale, shift = np.full(4, 2, np.float32), np.ones(4, np.float32)
        return {"y": tf.nn.batch_normalization(x, *tf.nn.moments(x, [2], keepdims=True), shift, scale, 1e-6)}

    tf.saved_model.save(tf.Module(), str(OUT / "model"), serve)


def main() -> None:
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS") != "0":
        raise SystemExit("run this with TF_ENABLE_ONEDNN_OPTS=0")
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    write_graph()
    write_model()


if __name__ == "__main__":
    main()
