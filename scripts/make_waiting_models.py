"""Writes the models that test deadlines and the refusal of a version that can never run.

Usage: python scripts/make_waiting_models.py
"""

import shutil
from pathlib import Path

import tensorflow as tf
from make_workloads import Outputs, save
from tensorflow.compiler.tf2xla.python import xla

MODELS = Path(__file__).resolve().parent.parent / "testdata" / "models"

# What JAX exports for a loop that takes n steps of x -> cos(x), from 0.
COSINE_LOOP = """
module @cosine {
  func.func public @main(%n: tensor<i32>) -> tensor<f32> {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %start = stablehlo.constant dense<0.0> : tensor<f32>
    %last:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<f32>
    cond {
      %more = stablehlo.compare LT, %i, %n, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %more : tensor<i1>
    } do {
      %one = stablehlo.constant dense<1> : tensor<i32>
      %next = stablehlo.add %i, %one : tensor<i32>
      %cosine = stablehlo.cosine %x : tensor<f32>
      stablehlo.return %next, %cosine : tensor<i32>, tensor<f32>
    }
    return %last#1 : tensor<f32>
  }
}
"""


def xla_module(path: Path) -> None:
    def loop(n: tf.Tensor) -> Outputs:
        (y,) = xla.call_module([n], version=9, module=COSINE_LOOP, Tout=[tf.float32], Sout=[()], platforms=["CPU"])
        return {"y": y}

    save(path, tf.Module(), serving_default=(loop, {"n": ([], tf.int32)}))


def staging(path: Path) -> None:
    area = {"shared_name": "area"}

    def put(x: tf.Tensor) -> Outputs:
        with tf.control_dependencies([tf.raw_ops.Stage(values=[x], **area)]):
            return {"y": tf.identity(x)}

    def get(x: tf.Tensor) -> Outputs:
        return {"y": tf.raw_ops.Unstage(dtypes=[tf.float32], **area)[0] + x}

    number: dict[str, tuple[list[int | None], tf.DType]] = {"x": ([], tf.float32)}
    save(path, tf.Module(), put=(put, number), get=(get, number))


def batch_function(path: Path) -> None:
    """Doubles x, and says how many rows its batch had."""

    @tf.nondifferentiable_batch_function(num_batch_threads=1, max_batch_size=64, batch_timeout_micros=1_000_000)
    def batched(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return 2 * x, tf.fill(tf.shape(x), tf.size(x))

    def call(x: tf.Tensor) -> Outputs:
        return dict(zip(("y", "rows"), batched(x), strict=True))

    save(path, tf.Module(), serving_default=(call, {"x": ([None], tf.float32)}))


def py_function(path: Path) -> None:
    def call(x: tf.Tensor) -> Outputs:
        return {"y": tf.py_function(lambda v: v, [x], tf.float32)}

    save(path, tf.Module(), serving_default=(call, {"x": ([None], tf.float32)}))


def omitted_placeholder(path: Path) -> None:
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None], "x")
        v1.saved_model.simple_save(session, str(path), {"x": x}, {"y": x * v1.placeholder(tf.float32, [], "rate")})


if __name__ == "__main__":
    for make in (xla_module, staging, batch_function, py_function, omitted_placeholder):
        shutil.rmtree(MODELS / make.__name__, ignore_errors=True)
        make(MODELS / make.__name__)
