"""Writes the models that test TF Serving's protocols, and a warm-up file.

Usage: python scripts/make_protocol_models.py
"""

import shutil
from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

MODELS = Path(__file__).resolve().parent.parent / "testdata" / "models"
v1 = tf.compat.v1


def signature(inputs: dict[str, tf.Tensor], outputs: dict[str, tf.Tensor], method: str = "predict") -> object:
    info = v1.saved_model.build_tensor_info
    return v1.saved_model.build_signature_def(
        {name: info(x) for name, x in inputs.items()},
        {name: info(y) for name, y in outputs.items()},
        f"tensorflow/serving/{method}",
    )


def write(path: Path, **signatures: object) -> None:
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(path))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()


def elementwise(path: Path) -> None:
    a, b, x = (v1.placeholder(tf.float32, [None, width], name) for name, width in [("a", 3), ("b", 3), ("x", 1)])
    y = x / 2 + 2
    write(
        path,
        serving_default=signature({"a": a, "b": b}, {"y": (a + b) * [1.0, 2.0, 3.0]}),
        column=signature({"x": x}, {"y": y}),
        summed=signature({"x": x}, {"y": y, "sum": tf.reduce_sum(y, 1)}),
    )


def protocols(path: Path) -> None:
    """Has a signature for each of TF Serving's methods. y is x / 2 + 2, plus the feature `shift`."""
    x = v1.placeholder(tf.float32, [None, 1], "x")
    half = tf.Variable(0.5, name="half")
    examples = v1.placeholder(tf.string, [None], "examples")
    features = tf.io.parse_example(
        examples,
        {
            "x": tf.io.FixedLenFeature([], tf.float32),
            "shift": tf.io.FixedLenFeature([], tf.int64, 0),
            "word": tf.io.FixedLenFeature([], tf.string, "high"),
        },
    )
    y = features["x"] * half + 2 + tf.cast(features["shift"], tf.float32)
    classes = tf.stack([features["word"], tf.fill(tf.shape(y), "low")], 1)
    calls = tf.Variable(0, name="calls")
    words, flags = v1.placeholder(tf.string, [None], "words"), v1.placeholder(tf.bool, [None], "flags")
    ragged = tf.strings.split(words)
    write(
        path,
        serving_default=signature({"x": x}, {"y": tf.identity(x * half + 2, "y")}),
        regress=signature({"inputs": examples}, {"outputs": y}, "regress"),
        classify=signature({"inputs": examples}, {"classes": classes, "scores": tf.stack([y, -y], 1)}, "classify"),
        mixed=signature(
            {"words": words, "flags": flags},
            {"lengths": tf.strings.length(words), "flipped": ~flags, "words_bytes": tf.identity(words)},
        ),
        split=signature({"words": words}, {"parts": ragged}),
        count=signature({}, {"calls": tf.identity(calls.assign_add(1))}),
    )


def warm_up_file(path: Path) -> None:
    """One request of each kind for `protocols`, and two that count."""
    logs = [prediction_log_pb2.PredictionLog() for _ in range(6)]
    logs[0].predict_log.request.inputs["x"].CopyFrom(tf.make_tensor_proto([[1.0], [2.0]]))
    logs[1].predict_log.request.model_spec.signature_name = "count"
    logs[2].predict_log.request.model_spec.signature_name = "count"
    logs[3].classify_log.request.model_spec.signature_name = "classify"
    logs[4].regress_log.request.model_spec.signature_name = "regress"
    task = logs[5].multi_inference_log.request.tasks.add(method_name="tensorflow/serving/regress")
    task.model_spec.name, task.model_spec.signature_name = "any", "regress"
    for log in logs[3].classify_log, logs[4].regress_log, logs[5].multi_inference_log:
        log.request.input.example_list.examples.add().features.feature["x"].float_list.value.append(1)
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in logs:
            writer.write(record.SerializeToString())


def main() -> None:
    for make in (elementwise, protocols):
        shutil.rmtree(MODELS / make.__name__, ignore_errors=True)
        with tf.Graph().as_default():
            make(MODELS / make.__name__)
    warm_up_file(MODELS.parent / "protocols_warmup.tfrecord")


if __name__ == "__main__":
    main()
