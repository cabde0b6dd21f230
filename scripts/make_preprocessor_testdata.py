"""Writes what transformers' image processors make of tensor/images/testdata/rgb.png.

preprocessors.json holds configs by name. preprocessors.npz has, for each, "NAME/shape"
and "NAME/samples": about 500 of its pixel_values, evenly spread. It needs transformers 4.57.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from PIL import Image

OUT = Path(__file__).resolve().parent.parent / "tensor/images/testdata"
CLASSES = "Beit Bit CLIP ConvNext DeiT MobileNetV1 MobileNetV2 Segformer Siglip ViT".split()
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def config(kind: str, **fields: Any) -> dict[str, Any]:
    return {"image_processor_type": f"{kind}ImageProcessor", **fields}


def configs() -> dict[str, dict[str, Any]]:
    # By default BEiT and DeiT stretch and then crop, which no option does.
    uncropped: dict[str, dict[str, Any]] = {"Beit": {"do_center_crop": False}, "DeiT": {"size": 224}}
    return {f"{kind} defaults": config(kind, **uncropped.get(kind, {})) for kind in CLASSES} | {
        "resnet": {"feature_extractor_type": "ConvNextFeatureExtractor", "size": 224, "resample": 3, **IMAGENET},
        "crop_pct": config("ConvNext", size={"shortest_edge": 12}, crop_pct=0.7),
        "untyped": {"size": 16, "image_mean": 0.25, "image_std": 2},
        "oblong": config("ViT", size={"height": 9, "width": 14}, resample=0, do_normalize=False),
        "unresized": config("ViT", do_resize=False, do_rescale=False, do_center_crop=True, crop_size=8),
        "uncropped": config("CLIP", size=10, do_center_crop=False, rescale_factor=0.5),
        "padded": config("Bit", size={"shortest_edge": 10}, crop_size={"height": 15, "width": 9}, **IMAGENET),
        "nulls": config("ConvNext", size=16, crop_pct=None, image_mean=None, image_std=None),
    }


def main() -> None:
    arrays: dict[str, Any] = {}
    for name, fields in configs().items():
        kind = fields.get("image_processor_type") or fields.get("feature_extractor_type", "ViTImageProcessor")
        processor = getattr(transformers, kind).from_dict(fields)
        pixels = processor(Image.open(OUT / "rgb.png"), return_tensors="np")["pixel_values"].astype(np.float32)
        arrays[f"{name}/shape"] = np.array(pixels.shape)
        arrays[f"{name}/samples"] = pixels.ravel()[:: pixels.size // 500 | 1]
    np.savez_compressed(OUT / "preprocessors.npz", **arrays)
    lines = [f"{json.dumps(name)}: {json.dumps(fields)}" for name, fields in configs().items()]
    (OUT / "preprocessors.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
