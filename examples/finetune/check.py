"""Prints what Python TensorFlow makes of the model that finetune exported.

Usage: python examples/finetune/check.py FOLDER
"""

import json
import sys

import tensorflow as tf

model = tf.saved_model.load(sys.argv[1])
x = tf.constant([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
classes = tf.argmax(model.serve(x)["logits"], axis=1)
# The optimizer's state was exported too, so training goes on from where Go stopped.
losses = [float(model.train(x, tf.constant([0, 1, 1, 0], tf.int64))["loss"]) for _ in range(2)]
print(json.dumps({"classes": classes.numpy().tolist(), "losses": losses}))
