"""Runs the models that a Go test exported, under each of Python TensorFlow's two loaders.

Usage: python scripts/run_exports.py < {"FOLDER": {"INPUT": VALUES}}
"""

import json
import sys
from typing import Any

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
Values = dict[str, Any]


def as_object(folder: str, inputs: Values) -> Values:
    model = tf.saved_model.load(folder)
    function = model.signatures["serving_default"]
    specs = function.structured_input_signature[1]
    outputs = function(**{name: tf.constant(value, specs[name].dtype) for name, value in inputs.items()})
    return {name: value.numpy() for name, value in outputs.items()}


def in_session(folder: str, inputs: Values) -> Values:
    with tf.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.load(session, ["serve"], folder).signature_def["serving_default"]
        feeds = {signature.inputs[name].name: value for name, value in inputs.items()}
        return dict(session.run({name: info.name for name, info in signature.outputs.items()}, feeds))


def flat(outputs: Values) -> Values:
    return {name: np.ravel(value).tolist() for name, value in outputs.items()}


models = json.load(sys.stdin)
answers = {folder: [flat(run(folder, inputs)) for run in (as_object, in_session)] for folder, inputs in models.items()}
print(json.dumps(answers, default=bytes.decode))
