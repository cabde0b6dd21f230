"""Writes the models that only TensorFlow 1's API can save, in testdata/models."""

import contextlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

v1 = tf.compat.v1
OUT = Path(__file__).resolve().parent.parent / "testdata" / "models"
Tensors = dict[str, tf.Tensor]


def triple() -> tuple[Tensors, Tensors]:
    """The node "mul" is 3 * x."""
    x = v1.placeholder(tf.float32, [None], name="x")
    return {"x": x}, {"y": v1.get_variable("w", initializer=3.0) * x}


def look_up() -> tuple[Tensors, Tensors]:
    """The word a gives 4, by way of a table and a local variable. Nothing can fill the second table unfed."""
    x = v1.placeholder(tf.string, [None], name="x")
    table = v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [3, 5]), -1)
    v1.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(v1.placeholder(tf.string, [1]), [1]), -1)
    one = v1.get_local_variable("one", initializer=1)
    return {"x": x}, {"y": table.lookup(x) + one}


def add_asset(name: str) -> tf.Tensor:
    """Returns a variable that is given the asset's path at load."""
    path = Path(name)
    path.write_text("hello")
    constant = tf.constant(str(path))
    v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, constant)
    variable = v1.Variable("", name=path.stem, collections=[])
    v1.add_to_collection("at_load", variable.assign(constant))
    return variable


def with_assets() -> tuple[Tensors, Tensors]:
    """One asset is read by each call, one at load, and one never."""
    add_asset("unused.txt")
    at_load = add_asset("at_load.txt")
    with tf.control_dependencies(v1.get_collection("at_load")):
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
        fill = tf.raw_ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=at_load.read_value(), key_index=-2, value_index=-1
        )
    v1.add_to_collection("at_load", fill)
    return {}, {"y": tf.io.read_file(add_asset("at_call.txt"))}


def save(name: str, build: Callable[[], tuple[Tensors, Tensors]], signed: bool = True, as_text: bool = False) -> None:
    shutil.rmtree(OUT / name, ignore_errors=True)
    with tf.Graph().as_default(), v1.Session() as session:
        inputs, outputs = ({key: v1.saved_model.build_tensor_info(t) for key, t in side.items()} for side in build())
        session.run(v1.global_variables_initializer())
        options: dict[str, Any] = {}
        if at_load := v1.get_collection("at_load"):
            v1.get_default_graph().clear_collection("at_load")
            options = {"main_op": tf.group(at_load), "assets_collection": v1.get_collection("asset_filepaths")}
        signatures = {"serving_default": v1.saved_model.build_signature_def(inputs, outputs)} if signed else None
        builder = v1.saved_model.Builder(str(OUT / name))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, strip_default_attrs=True, **options)
        builder.save(as_text)


def save_metagraph() -> None:
    folder = OUT / "metagraph"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        triple()
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver()
        saver.save(session, str(folder / "model"), write_state=False)
        saver.export_meta_graph(str(folder / "text.meta"), as_text=True)
        tf.io.write_graph(graph, str(folder), "graph.pbtxt")


def main() -> None:
    save("no_signature", triple, signed=False)
    save("text_form", triple, as_text=True)
    save("table_without_init", look_up)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        save("assets", with_assets)
    save_metagraph()


if __name__ == "__main__":
    main()
