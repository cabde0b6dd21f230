"""Loads a Hugging Face model into TensorFlow, and saves one function of it."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import tensorflow as tf
import transformers.modeling_tf_pytorch_utils as loader


def load(kind: Any, name: str) -> Any:
    """Is kind.from_pretrained(name). transformers 4.57 iterates over a safetensors file, which only a dict allows."""
    original = loader.load_pytorch_state_dict_in_tf2_model

    def from_dict(model: Any, file: Any, *args: Any, **options: Any) -> Any:
        return original(model, {key: file.get_tensor(key) for key in file.keys()}, *args, **options)  # noqa: SIM118

    with mock.patch.object(loader, "load_pytorch_state_dict_in_tf2_model", from_dict):
        return kind.from_pretrained(name)


def save(model: Any, folder: str, function: Callable[..., dict[str, tf.Tensor]], *inputs: tf.TensorSpec) -> None:
    """Writes a SavedModel with function as its signature. Keras's own would add a function for each layer."""
    root = tf.Module()
    root.weights = list(model.weights)
    tf.saved_model.save(root, folder, tf.function(function).get_concrete_function(*inputs))
