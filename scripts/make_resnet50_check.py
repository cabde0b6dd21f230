"""Exports the pretrained microsoft/resnet-50, and notes what transformers makes of some photos.

Usage: TF_USE_LEGACY_KERAS=1 python make_resnet50_check.py MODEL_DIR PHOTO_DIR

MODEL_DIR gets the SavedModel, its two configs, and probabilities.json, which is keyed by
the path of each JPEG in PHOTO_DIR. It needs transformers 4.57 and tf-keras, and downloads
100 MB. imagefiles/pretrained_test.go then compares.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
import transformers
import transformers.modeling_tf_pytorch_utils as loader
from huggingface_hub import hf_hub_download
from transformers.image_utils import load_image

NAME = "microsoft/resnet-50"


def load_model() -> Any:
    # transformers 4.57 iterates over a safetensors file, which only a dict allows.
    load = loader.load_pytorch_state_dict_in_tf2_model
    loader.load_pytorch_state_dict_in_tf2_model = lambda model, file, *args, **options: load(
        model, {key: file.get_tensor(key) for key in file.keys()}, *args, **options  # noqa: SIM118
    )
    return transformers.TFResNetForImageClassification.from_pretrained(NAME)


def main(out: Path, photos: Path) -> None:
    model, processor = load_model(), transformers.ConvNextImageProcessor.from_pretrained(NAME)
    classify = tf.function(lambda pixel_values: {"logits": model(pixel_values).logits})
    root = tf.Module()
    root.weights = list(model.weights)
    tf.saved_model.save(root, out, classify.get_concrete_function(tf.TensorSpec([None, 3, 224, 224])))
    for config in ("config.json", "preprocessor_config.json"):
        shutil.copyfile(hf_hub_download(NAME, config), out / config)

    probabilities = {}
    for path in sorted(photos.resolve().glob("*.jpg")):
        pixels = processor(load_image(str(path)), return_tensors="np")["pixel_values"]
        probabilities[str(path)] = tf.nn.softmax(model(pixels).logits)[0].numpy().tolist()
    (out / "probabilities.json").write_text(json.dumps(probabilities))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
