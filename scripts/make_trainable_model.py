"""Writes testdata/models/trainable: a Keras classifier whose export can also train."""

import shutil
from pathlib import Path

import keras
import tensorflow as tf

OUT = Path(__file__).resolve().parent.parent / "testdata" / "models" / "trainable"


def main() -> None:
    keras.utils.set_random_seed(1)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(8, activation="tanh"), keras.layers.Dense(2)])
    optimizer = keras.optimizers.Adam(0.05)
    optimizer.build(model.trainable_variables)

    def serve(x: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"logits": model(x)}

    def train(x: tf.Tensor, label: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(label, model(x, training=True)))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return {"loss": loss}

    x, label = tf.TensorSpec([None, 2], tf.float32, "x"), tf.TensorSpec([None], tf.int64, "label")
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, [x])
    archive.add_endpoint("train", train, [x, label])
    shutil.rmtree(OUT, ignore_errors=True)
    archive.write_out(str(OUT), verbose=False)


if __name__ == "__main__":
    main()
