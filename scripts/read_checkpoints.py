"""Prints what Python TensorFlow finds in the checkpoints and the graph that a Go test wrote.

Usage: python scripts/read_checkpoints.py FOLDER MLP_MODEL
"""

import json
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
folder = Path(sys.argv[1])

model = tf.saved_model.load(sys.argv[2])
tf.train.Checkpoint(model).read(str(folder / "model")).assert_existing_objects_matched()
found = {
    "keys": [key for key, _ in tf.train.list_variables(str(folder / "context"))],
    "word": tf.train.load_variable(str(folder / "context"), "word").decode(),
    "score": float(model.serve(tf.ones([1, 64]))[0, 0]),
    "keras_kernel": float(np.abs(model.variables[4].numpy()).max()),
}
with tf.Graph().as_default(), v1.Session() as session:
    w = tf.Variable([0.0, 0.0], name="layer/w")
    v1.train.Saver().restore(session, str(folder / "context"))
    found["w"] = session.run(w).tolist()
    v1.import_graph_def(v1.GraphDef.FromString((folder / "graph.pb").read_bytes()), name="")
    found["count"] = int(session.run("count:0", {"n:0": 7}))
print(json.dumps(found))
