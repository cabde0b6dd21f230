"""Writes the GraphDefs and checkpoints that the graph tests read, in tf/testdata/graphs."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
OUT = Path(__file__).resolve().parent.parent / "tf" / "testdata" / "graphs"


def write(name: str, build: Callable[[], object], producer: int | None = None) -> None:
    with tf.Graph().as_default() as graph:
        build()
    graph_def = graph.as_graph_def()
    if producer is not None:
        graph_def.versions.producer = producer
    (OUT / f"{name}.pb").write_bytes(graph_def.SerializeToString(deterministic=True))


def frozen() -> None:
    """A dense layer whose variables were turned into constants."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 2], name="x")
        with v1.name_scope("dense"):
            kernel = tf.Variable([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], name="kernel")
            logits = tf.matmul(x, kernel, name="logits")
        with tf.control_dependencies([logits]), tf.device("/device:CPU:0"):
            top = tf.math.top_k(logits, 2, name="top")
        session.run(kernel.initializer)
        values, indices = session.run(top, {x: [[1, -1], [0.5, 2]]})
        graph_def = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["top"])
    (OUT / "frozen.pb").write_bytes(graph_def.SerializeToString(deterministic=True))
    answers = {"values": values.ravel().tolist(), "indices": indices.ravel().tolist()}
    (OUT / "frozen.json").write_text(json.dumps(answers) + "\n")


def table(first: int) -> None:
    """A table with a shared_name, which "init" fills."""
    handle = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, shared_name="vocabulary")
    ids = tf.constant([first, first + 1], tf.int64)
    tf.raw_ops.LookupTableImportV2(table_handle=handle, keys=["a", "b"], values=ids, name="init")
    words = v1.placeholder(tf.string, [None], name="words")
    tf.raw_ops.LookupTableFindV2(table_handle=handle, keys=words, default_value=np.int64(-1), name="ids")


def scaled(factor: float, name: str) -> None:
    """y = w * factor by way of nested functions, whose names do not depend on the factor."""
    with tf.Graph().as_default() as graph:
        w = tf.Variable([1.0, 2.0], name="w")
        inner = tf.function(lambda v: v * factor)
        outer = tf.function(lambda: inner(w.read_value()))
        tf.identity(outer(), name="y")
        tf.group(w.initializer, name="init")
    graph_def = graph.as_graph_def()
    functions = sorted(graph_def.library.function, key=lambda f: f.signature.is_stateful)
    renamed = {f.signature.name: f"function_{i}" for i, f in enumerate(functions)}
    for function in functions:
        function.signature.name = renamed[function.signature.name]
    for node in [*graph_def.node, *(n for f in functions for n in f.node_def)]:
        if "f" in node.attr:
            node.attr["f"].func.name = renamed[node.attr["f"].func.name]
    (OUT / f"{name}.pb").write_bytes(graph_def.SerializeToString(deterministic=True))


def default_names() -> None:
    """Variables as Python names them by default, beside a named one."""
    first, second, named = tf.Variable(1.0), tf.Variable(2.0), tf.Variable(3.0, name="named")
    with v1.name_scope("layer"):
        scoped = tf.Variable(4.0)
    every = [first, second, named, scoped]
    tf.group([v.initializer for v in every], name="init")
    tf.group([v.assign_add(10.0) for v in every], name="step")
    tf.stack(every, name="all")


def legacy() -> None:
    """TensorFlow 1's reference variables, which go by their nodes' names."""
    w = v1.Variable([1.0, 2.0], name="w", use_resource=False)
    tf.group(w.initializer, name="init")
    tf.multiply(w, 2.0, name="y")


def legacy_model() -> None:
    shutil.rmtree(OUT / "legacy_model", ignore_errors=True)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        legacy()
        session.run("init")
        builder = v1.saved_model.Builder(str(OUT / "legacy_model"))
        outputs = {"y": v1.saved_model.build_tensor_info(graph.get_tensor_by_name("y:0"))}
        signatures = {"serving_default": v1.saved_model.build_signature_def({}, outputs)}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()


def checkpoints() -> None:
    with tf.Graph().as_default(), v1.Session() as session:
        tf.Variable([5.0, 6.0], name="w")
        tf.Variable(7, name="steps", dtype=tf.int64)
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(OUT / "by_name"), write_meta_graph=False, write_state=False)
    tf.train.Checkpoint(w=tf.Variable([8.0, 9.0]), steps=tf.Variable(10, dtype=tf.int64)).write(str(OUT / "by_object"))
    tf.train.Checkpoint(a=tf.Variable(9.0), b=tf.Variable([1.0, 2.0])).write(str(OUT / "affine_wrong_shape"))


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    frozen()
    write("table_10", lambda: table(10))
    write("table_20", lambda: table(20))
    scaled(2.0, "times_2")
    scaled(3.0, "times_3")
    write("default_names", default_names)
    write("legacy", legacy, producer=27)
    legacy_model()
    checkpoints()


if __name__ == "__main__":
    main()
