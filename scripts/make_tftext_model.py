"""Writes a model that needs two of tensorflow-text's op libraries, and prints its answer.

Usage: python scripts/make_tftext_model.py
Needs the tensorflow-text wheel of the same release as TensorFlow.
"""

import shutil
from pathlib import Path

import tensorflow as tf
import tensorflow_text as text
from make_workloads import Outputs, save


def words(x: tf.Tensor) -> Outputs:
    return {"y": text.WhitespaceTokenizer().tokenize(text.case_fold_utf8(x)).flat_values}


if __name__ == "__main__":
    path = Path(__file__).resolve().parent.parent / "testdata" / "models" / "tftext"
    shutil.rmtree(path, ignore_errors=True)
    save(path, tf.Module(), serving_default=(words, {"x": ([None], tf.string)}))
    print(words(tf.constant(["Go  TENSOR Straße"])))
