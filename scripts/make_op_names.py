"""Prints ops/internal/generate/raw_ops.txt: the facts about ops that the C library lacks.

TensorFlow's ApiDefs rename some arguments, and decide which ops have a page under
tf.raw_ops. The wheel has no ApiDefs, but its Python wrappers were generated from them.
"""

import ast
import inspect

import tensorflow as tf
from tensorflow.python.framework import op_def_registry


def renames(op: str) -> dict[str, str]:
    """Maps the registry's name of each input or attribute to its public one, where they differ."""
    wrapper = ast.parse(inspect.getsource(getattr(tf.raw_ops, op))).body[0]
    assert isinstance(wrapper, ast.FunctionDef)
    calls = [node for node in ast.walk(wrapper) if isinstance(node, ast.Call)]
    (build,) = [call for call in calls if ast.unparse(call.func).endswith("_apply_op_helper")]
    public = {str(keyword.arg): ast.unparse(keyword.value) for keyword in build.keywords}

    inputs = [public[arg.name] for arg in op_def_registry.get(op).input_arg]
    if inputs != [arg.arg for arg in wrapper.args.args[: len(inputs)]]:
        raise SystemExit(f"{op} now has an arg_order, which the generator must learn to follow")
    return {name: renamed for name, renamed in public.items() if name != renamed}


def main() -> None:
    print(f"# Written by scripts/make_op_names.py from TensorFlow {tf.__version__}.")
    print("# Each op of tf.raw_ops, then its renamed arguments as registry=public.")
    for op in sorted(name for name in dir(tf.raw_ops) if not name.startswith("_")):
        print(op, *(f"{name}={renamed}" for name, renamed in renames(op).items()))


if __name__ == "__main__":
    main()
