"""Writes the models that test batching.

Usage: python scripts/make_batch_models.py
"""

import shutil

import keras
import tensorflow as tf
from make_call_models import MODELS, Signatures, save_v1, v1
from make_workloads import Outputs, save

ROWS = ([None], tf.float32)
TOKENS = ([None, None], tf.int32)


def batching() -> None:
    m = tf.Module()
    m.squares = tf.Variable([float(i * i) for i in range(1000)])

    def masked(ids: tf.Tensor, mask: tf.Tensor) -> Outputs:
        return {"each": ids * 10, "total": tf.reduce_sum(ids * mask, 1)}

    def count(n: tf.Tensor) -> Outputs:
        """Loops until the largest n, and gives each row its own."""
        steps = tf.while_loop(lambda i: tf.reduce_any(i < n), lambda i: [i + tf.cast(i < n, tf.int64)], [n * 0])
        return {"y": tf.ensure_shape(steps[0], [None])}

    def asserted(x: tf.Tensor) -> Outputs:
        with tf.control_dependencies([tf.debugging.assert_non_negative(x)]):
            return {"y": tf.sqrt(x)}

    def few(x: tf.Tensor) -> Outputs:
        """Stands for a model that has no room for more rows."""
        with tf.control_dependencies([tf.debugging.assert_less_equal(tf.size(x), 4)]):
            return {"y": 3 * x}

    def examples(x: tf.Tensor) -> Outputs:
        features = {"age": tf.io.FixedLenFeature([], tf.int64), "name": tf.io.FixedLenFeature([], tf.string)}
        parsed = tf.io.parse_example(x, features)
        return {"next": parsed["age"] + 1, "greeting": "hello " + parsed["name"]}

    @tf.function(input_signature=[tf.TensorSpec([None], name="x"), tf.TensorSpec([], name="temperature")])
    def tempered(x: tf.Tensor, temperature: tf.Tensor = tf.constant(2.0)) -> Outputs:  # noqa: B008
        return {"y": x / temperature}

    compiled = tf.function(lambda x: 3 * x, jit_compile=True)
    save(
        MODELS / "batching",
        m,
        serving_default=(lambda x: {"y": 3 * x}, {"x": ROWS}),
        square=(lambda x: {"y": tf.gather(m.squares, x)}, {"x": ([None], tf.int32)}),
        add=(lambda a, b: {"y": a + b}, {"a": ROWS, "b": ROWS}),
        masked=(masked, {"ids": TOKENS, "mask": TOKENS}),
        mean=(lambda ids: {"y": tf.reduce_mean(ids, 1)}, {"ids": TOKENS}),
        count=(count, {"n": ([None], tf.int64)}),
        asserted=(asserted, {"x": ROWS}),
        few=(few, {"x": ROWS}),
        examples=(examples, {"x": ([None], tf.string)}),
        compiled=(lambda x: {"y": compiled(x)}, {"x": ROWS}),
        # The rows of these are not independent.
        centered=(lambda x: {"y": x - tf.reduce_mean(x)}, {"x": ROWS}),
        flattened=(lambda x: {"y": tf.reshape(x, [-1])}, {"x": (None, tf.float32)}),
        summed=(lambda x: {"y": x, "sum": tf.reduce_sum(x)}, {"x": ROWS}),
        words=(lambda x: {"y": tf.strings.split(x).to_tensor()}, {"x": ([None], tf.string)}),
        noisy=(lambda x: {"y": x + tf.random.normal(tf.shape(x))}, {"x": ROWS}),
        second=(lambda x: {"y": x + 0 * x[1]}, {"x": ROWS}),
    )

    m = tf.Module()
    m.calls = tf.Variable(0.0)
    m.tempered = tempered
    counting = tf.function(lambda x: {"y": 5 * x + 0 * m.calls.assign_add(1)}, [tf.TensorSpec([None], name="x")])
    signatures = {"serving_default": counting, "tempered": tempered}
    tf.saved_model.save(m, str(MODELS / "batching_more"), signatures=signatures)


def graph_mode() -> Signatures:
    variants, x = v1.placeholder(tf.variant, [None]), v1.placeholder(tf.float32, [None])
    v1.disable_control_flow_v2()  # so that the loop uses TensorArray ops, which are stateful
    mapped = tf.map_fn(lambda row: 3 * row, x)
    v1.enable_control_flow_v2()
    return {"variants": ({"x": variants}, {"y": tf.identity(variants)}), "mapped": ({"x": x}, {"y": mapped})}


def dropout() -> None:
    """Layers that change state in training, but not in an export."""
    layers = [keras.layers.BatchNormalization(), keras.layers.Dropout(0.5), keras.layers.GRU(2, dropout=0.5)]
    model = keras.Sequential([keras.Input((2, 2), name="x"), *layers])
    model(tf.zeros((1, 2, 2)))
    model.export(str(MODELS / "batching_dropout"), verbose=False)


def main() -> None:
    for name in ("batching", "batching_more", "batching_v1", "batching_dropout"):
        shutil.rmtree(MODELS / name, ignore_errors=True)
    keras.utils.set_random_seed(1)
    batching()
    save_v1("batching_v1", graph_mode, ["serve"])
    dropout()


if __name__ == "__main__":
    main()
