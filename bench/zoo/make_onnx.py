"""Converts the SavedModels that make_zoo.py wrote, each to NAME.onnx beside its folder.

    python make_onnx.py mobilenet effnet resnet50 minilm lstm ranker gpt2

It needs tf2onnx 1.17.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import helper


def replace_erfc(graph: onnx.GraphProto) -> None:
    """Writes Erfc as 1 - Erf. tf2onnx leaves it in a GELU, though ONNX has no such op."""
    nodes = []
    for node in graph.node:
        if node.op_type != "Erfc":
            nodes.append(node)
            continue
        one, erf = node.name + "/one", node.name + "/erf"
        nodes += [
            helper.make_node("Constant", [], [one], value_float=1.0),
            helper.make_node("Erf", node.input, [erf]),
            helper.make_node("Sub", [one, erf], node.output),
        ]
    del graph.node[:]
    graph.node.extend(nodes)


def convert(folder: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        first = str(Path(scratch, "model.onnx"))
        command = ["-m", "tf2onnx.convert", "--saved-model", folder, "--opset", "18", "--output", first]
        subprocess.run([sys.executable, *command], check=True)
        model = onnx.load(first)
    replace_erfc(model.graph)
    onnx.checker.check_model(model)
    onnx.save(model, f"{Path(folder)}.onnx")


if __name__ == "__main__":
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # tf2onnx may load ONNX Runtime, which reports its use by default
    for wanted in sys.argv[1:]:
        convert(wanted)
