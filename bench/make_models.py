"""Writes the benchmark's models that are too large to commit into the folder given."""

import sys
from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf

Outputs = dict[str, tf.Tensor]


def save(path: Path, variables: list[tf.Variable], serve: Callable[[tf.Tensor], Outputs]) -> None:
    module = tf.Module()
    module.weights = variables
    signature = tf.function(serve, input_signature=[tf.TensorSpec([None], tf.float32, "x")])
    tf.saved_model.save(module, str(path), signatures=signature)


def mobilenet(path: Path) -> None:
    """Random weights fade to nothing through frozen batch norms, so those see one batch first."""
    x = keras.Input((224, 224, 3), name="x")
    model = keras.applications.MobileNetV2(input_tensor=x, weights=None, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(tf.random.uniform([2, 224, 224, 3]), training=True)
    model.export(str(path), verbose=False)


def embedding(path: Path) -> None:
    """One variable of 256 MiB."""
    table = tf.Variable(tf.random.uniform([1 << 20, 64]))
    save(path, [table], lambda x: {"y": tf.gather(table, tf.cast(x * (1 << 20), tf.int32))})


def assign(path: Path) -> None:
    """Keeps its input."""
    kept = tf.Variable(tf.zeros([1 << 20]))
    save(path, [kept], lambda x: {"y": kept.assign(x)[:4]})


def outputs(path: Path, count: int) -> None:
    save(path, [], lambda x: {f"y{i}": x + float(i + 1) for i in range(count)})


if __name__ == "__main__":
    root = Path(sys.argv[1])
    keras.utils.set_random_seed(1)
    for make in (mobilenet, embedding, assign):
        make(root / make.__name__)
    for n in (100, 1000):
        outputs(root / f"outputs{n}", n)
