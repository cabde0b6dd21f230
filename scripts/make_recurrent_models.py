"""Writes the recurrent models that test the optimizer, with Python's answers.

Usage: python scripts/make_recurrent_models.py
"""

import shutil
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

OUT = Path(__file__).parent.parent / "internal/optimize/passes/testdata"
X = np.array([[1, 4, 2, 0, 0], [0, 3, 0, 4, 1], [2, 2, 3, 1, 4]], np.int32)  # 0 is masked, where a layer masks
layers, v1 = keras.layers, tf.compat.v1


def keras_layers() -> None:
    keras.utils.set_random_seed(0)
    stacks: dict[str, tuple[int | None, list[Any]]] = {
        "stacked_two_way_lstm": (None, [layers.Bidirectional(layers.LSTM(3, return_sequences=True)), layers.LSTM(2)]),
        "lstm_with_a_mask": (5, [layers.LSTM(3, return_sequences=True)]),
        "lstm_with_relu": (5, [layers.LSTM(3, activation="relu")]),
        "gru": (5, [layers.GRU(3, go_backwards=True)]),
        "gru_of_any_length": (None, [layers.GRU(3, return_sequences=True)]),
    }
    root, signatures, answers = tf.Module(), {}, {"x": X}
    root.weights = []
    for key, (length, body) in stacks.items():
        embed = layers.Embedding(5, 4, "random_normal", mask_zero="mask" in key)
        model = keras.Sequential([keras.Input((length,), dtype="int32"), embed, *body])
        embed.set_weights([20 * embed.get_weights()[0]])
        root.weights += [v.value for v in model.variables]
        call = tf.function(lambda x, model=model: {"y": model(x)})
        signatures[key] = call.get_concrete_function(tf.TensorSpec([None, length], tf.int32, "x"))
        answers[key] = model(X).numpy()
    tf.saved_model.save(root, OUT / "recurrent", signatures)
    np.savez(OUT / "recurrent.npz", allow_pickle=False, **answers)


def tensorflow_1() -> None:
    """An LSTM as dynamic_rnn writes one, with its gates in TensorFlow 1's order."""
    v1.disable_control_flow_v2()
    random = np.random.default_rng(0)
    with tf.Graph().as_default(), v1.Session() as session:
        table, kernel, bias = (
            v1.Variable(random.normal(size=shape).astype(np.float32), use_resource=False)
            for shape in [(5, 4), (7, 12), (12,)]
        )
        x = v1.placeholder(tf.int32, [None, None], "x")
        steps = tf.transpose(tf.gather(table, x), [1, 0, 2])
        length, zeros = tf.shape(steps)[0], tf.zeros([tf.shape(steps)[1], 3])
        items = tf.TensorArray(tf.float32, length, element_shape=[None, 4]).unstack(steps)

        def step(t: tf.Tensor, c: tf.Tensor, h: tf.Tensor, outputs: tf.TensorArray) -> tuple[Any, ...]:
            i, j, f, o = tf.split(tf.nn.bias_add(tf.concat([items.read(t), h], 1) @ kernel, bias), 4, 1)
            c = c * tf.sigmoid(f + 1) + tf.sigmoid(i) * tf.tanh(j)
            h = tf.tanh(c) * tf.sigmoid(o)
            return t + 1, c, h, outputs.write(t, h)

        start = (0, zeros, zeros, tf.TensorArray(tf.float32, length))
        y = tf.while_loop(lambda t, *_: t < length, step, start)[3].stack()
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(OUT / "recurrent_v1"))
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder.add_meta_graph_and_variables(session, ["serve"], {"v1_lstm": signature})
        builder.save()
        np.savez(OUT / "recurrent_v1.npz", x=X, v1_lstm=session.run(y, {x: X}))


if __name__ == "__main__":
    shutil.rmtree(OUT, ignore_errors=True)
    keras_layers()
    tensorflow_1()
