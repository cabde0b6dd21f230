"""Writes the models that test calling, and what Python TensorFlow answers for them.

Usage: python scripts/make_call_models.py
The workloads, from make_workloads.py, must exist already.
"""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "testdata" / "models"
v1 = tf.compat.v1

Ports = dict[str, Any]
Signatures = dict[str, tuple[Ports, Ports]]


def save_v1(name: str, build: Callable[[], Signatures], *tag_sets: list[str]) -> None:
    """Saves a graph-mode model, where a signature can name any tensors at all."""
    builder = v1.saved_model.Builder(str(MODELS / name))
    for i, tags in enumerate(tag_sets):
        with tf.Graph().as_default(), v1.Session() as session:
            signatures = {
                key: v1.saved_model.build_signature_def(
                    *({n: v1.saved_model.build_tensor_info(t) for n, t in side.items()} for side in sides)
                )
                for key, sides in build().items()
            }
            if i == 0:
                builder.add_meta_graph_and_variables(session, tags, signatures)
            else:
                builder.add_meta_graph(tags, signatures)
    builder.save()


def unusual() -> Signatures:
    x = v1.placeholder(tf.float32, [None])
    anything = v1.placeholder(tf.float32)
    text = v1.placeholder(tf.string)
    sparse = v1.sparse_placeholder(tf.float32, [None, None])
    splits = [v1.placeholder(tf.int64, [None]) for _ in range(2)]
    ragged = tf.RaggedTensor.from_nested_row_splits(x, splits, validate=False)
    variant = v1.placeholder(tf.variant, [])
    dataset = tf.data.experimental.to_variant(tf.data.Dataset.from_tensor_slices(x))
    items = tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.float32))
    queue = tf.queue.FIFOQueue(4, tf.float32)
    with tf.control_dependencies([queue.enqueue(x)]):
        queued = tf.constant(True)
    variants = v1.placeholder(tf.variant)
    copies = v1.placeholder(tf.int32, [None])
    return {
        "repeat": ({"x": variants, "picks": copies}, {"y": tf.gather(variants, copies)}),
        "lock": ({}, {"lock": tf.raw_ops.MutexLock(mutex=tf.raw_ops.MutexV2())}),
        "echo": ({"x": x}, {"x": x, "double": x * 2}),
        "any_shape": ({"x": anything}, {"y": tf.identity(anything)}),
        "strings": ({"x": text}, {"same": tf.identity(text), "length": tf.strings.length(text)}),
        "sparse": ({"x": sparse}, {"dense": tf.sparse.to_dense(sparse), "y": sparse * 2.0}),
        "ragged": ({"x": ragged}, {"sums": tf.reduce_sum(ragged, axis=[1, 2])}),
        "sum": ({"x": x}, {"y": tf.reduce_sum(x)}),
        "scale": ({"x": x}, {"y": x * 1e-10}),
        "checked": ({"x": x}, {"y": tf.debugging.check_numerics(x, "x")}),
        "make_dataset": ({"x": x}, {"dataset": dataset}),
        "sum_dataset": ({"dataset": variant}, {"y": items.reduce(0.0, tf.add)}),
        "resource": ({}, {"handle": queue.queue_ref, "size": queue.size()}),
        "enqueue": ({"x": x}, {"ok": queued}),
        "dequeue": ({}, {"y": queue.dequeue()}),
    }


def dtypes() -> Signatures:
    """One signature for each dtype that TensorFlow 2.15 has."""
    names = """bool string float16 bfloat16 float32 float64 complex64 complex128 int8 int16 int32 int64
        uint8 uint16 uint32 uint64 qint8 quint8 qint16 quint16 qint32 float8_e5m2 float8_e4m3fn""".split()
    inputs = {name: v1.placeholder(tf.as_dtype(name)) for name in names}
    return {name: ({"x": x}, {"y": tf.identity(x)}) for name, x in inputs.items()}


def negate() -> Signatures:
    x = v1.placeholder(tf.float32, [])
    return {"negate": ({"x": x}, {"y": -x})}


def many_loops() -> Signatures:
    """More loops side by side than a pool has threads: one for each element."""
    n = v1.placeholder(tf.int64, [None])

    def count(limit: tf.Tensor) -> tf.Tensor:
        return tf.while_loop(lambda i: i < limit, lambda i: [i + 1], [tf.constant(0, tf.int64)])[0]

    return {"count": ({"n": n}, {"y": tf.map_fn(count, n, parallel_iterations=64)})}


def lstm() -> None:
    model = keras.Sequential([keras.Input((None, 8), name="x"), keras.layers.LSTM(16), keras.layers.Dense(2)])
    model(np.zeros((1, 3, 8), np.float32))
    model.export(str(MODELS / "lstm"), verbose=False)


def defaults() -> None:
    @tf.function(input_signature=[tf.TensorSpec([], tf.float32, "x"), tf.TensorSpec([], tf.float32, "gain")])
    def amplify(x: tf.Tensor, gain: tf.Tensor = tf.constant(3.0)) -> dict[str, tf.Tensor]:  # noqa: B008
        return {"y": x * gain}

    module = tf.Module()
    module.amplify = amplify
    tf.saved_model.save(module, str(MODELS / "defaults"), signatures=amplify)


def effects() -> None:
    """Signatures that return nothing."""
    module = tf.Module()
    module.total = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([], tf.float32, "x")])
    def add(x: tf.Tensor) -> Ports:
        module.total.assign_add(x)
        return {}

    @tf.function(input_signature=[])
    def reset() -> Ports:
        module.total.assign(0.0)
        return {}

    total = tf.function(lambda: {"y": module.total.read_value()}, input_signature=[])
    tf.saved_model.save(module, str(MODELS / "effects"), signatures={"add": add, "reset": reset, "total": total})


def ramp(*shape: int) -> np.ndarray:
    """The input that the Go tests build too."""
    return (np.arange(np.prod(shape)) % 17 / 8 - 1).astype(np.float32).reshape(shape)


def answer(model: str, key: str, **inputs: Any) -> list[float]:
    loaded = tf.saved_model.load(str(MODELS / model))
    (output,) = loaded.signatures[key](**{name: tf.constant(x) for name, x in inputs.items()}).values()
    values: list[float] = output.numpy().ravel().tolist()
    return values


def main() -> None:
    for name in ("unusual", "dtypes", "untagged", "two_graphs", "lstm", "defaults", "effects", "many_loops"):
        shutil.rmtree(MODELS / name, ignore_errors=True)
    keras.utils.set_random_seed(1)
    save_v1("unusual", unusual, ["serve"])
    save_v1("dtypes", dtypes, ["serve"])
    save_v1("untagged", negate, [])
    save_v1("two_graphs", negate, ["train"], ["serve", "gpu"])
    save_v1("many_loops", many_loops, ["serve"])
    lstm()
    defaults()
    effects()
    key = "serving_default"
    words = ["", "go", "张量", "a string that is too long to be stored inline"]
    answers = {
        "affine": answer("affine", key, x=ramp(4)),
        "mlp": answer("mlp", key, x=ramp(8, 64)),
        "lstm": answer("lstm", key, x=ramp(2, 20, 8)),
        "pool": answer("pool", key, x=ramp(2, 224, 224, 3)),
        "towers": answer("towers", key, x=ramp(1000)),
        "wide": answer("wide", key, **{f"f{i}": np.array([i], np.float32) for i in range(100)}),
        "hash": answer("text", key, x=words),
        "lookup": answer("text", "lookup", x=words),
        "denormal": (tf.constant([1e-30]) * 1e-10).numpy().tolist(),
    }
    out = ROOT / "tf" / "testdata" / "answers.json"
    out.parent.mkdir(exist_ok=True)
    out.write_text(json.dumps(answers, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
