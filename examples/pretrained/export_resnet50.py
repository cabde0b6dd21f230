"""Exports microsoft/resnet-50, with its labels and its preprocessing. Usage: export_resnet50.py FOLDER"""

import sys

import hub
import tensorflow as tf
import transformers
from huggingface_hub import hf_hub_download

NAME = "microsoft/resnet-50"
folder = sys.argv[1]
model = hub.load(transformers.TFResNetForImageClassification, NAME)


def classify(pixel_values: tf.Tensor) -> dict[str, tf.Tensor]:
    return {"logits": model(pixel_values).logits}


hub.save(model, folder, classify, tf.TensorSpec([None, 3, 224, 224]))
for config in ("config.json", "preprocessor_config.json"):
    hf_hub_download(NAME, config, local_dir=folder)
