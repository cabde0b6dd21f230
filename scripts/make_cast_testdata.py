"""Writes tensor/testdata/casts.npz. Every array in it is raw bytes.

"values/DTYPE" is what ml_dtypes reads each bit pattern of a small float as, in
float32. "cast/FROM/TO" is some inputs and then their casts, by tf.cast or, where
TensorFlow has no kernel, by ml_dtypes.
"""

from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import tensorflow as tf

OUT = Path(__file__).resolve().parent.parent / "tensor/testdata/casts.npz"
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
COMMON = [*INTEGERS, "bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
FLOAT8 = [f"float8_{name}" for name in ["e5m2", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2fnuz"]]
SMALL = [*FLOAT8, "float4_e2m1fn"]
NARROW = ["int4", "uint4", "int2", "uint2"]
FRACTIONS = [0.0, -0.0, 0.1, -0.7, 1, 1.5, 2.5, -2.5, 99.9, -128, 255.5, 3001, 1e5, -3e9, 1e-6, 1e18, 1e30]
SPECIAL = [np.inf, -np.inf, np.nan]
WHOLE = [0, 1, -1, 7, -9, 127, 128, 255, 300, -300, 2049, 65535, 70000, 2**31, 2**40 + 5, 2**63 - 1, -(2**63)]


def inputs(source: str, target: str) -> np.ndarray:
    if source in INTEGERS or source in NARROW or source == "bool":
        return np.array(WHOLE).astype(source)
    values = np.array(FRACTIONS + SPECIAL)
    array = (values + 3j if "complex" in source else values).astype(source)
    if target in INTEGERS or target in NARROW:  # out of range, the result is undefined
        limits, real = ml_dtypes.iinfo(target), array.real.astype("float64")
        return array[(real >= limits.min) & (real <= limits.max)]
    if target == "float4_e2m1fn":  # which has no NaN
        return array[~np.isnan(array)]
    return array


def raw(array: np.ndarray) -> np.ndarray:
    return np.frombuffer(array.tobytes(), "uint8")


def main() -> None:
    np.seterr(all="ignore")
    arrays: dict[str, Any] = {}
    for name in SMALL:
        patterns = np.arange(16 if name == "float4_e2m1fn" else 256, dtype="uint8")
        arrays[f"values/{name}"] = raw(patterns.view(name).astype("float32"))
    # The positive half is enough here, and half the size.
    for name in ("float16", "bfloat16"):
        values = np.arange(2**15, dtype="uint16").view(name).astype("float32")
        arrays[f"values/{name}"] = raw(values)
    pairs = [(a, b) for a in COMMON for b in COMMON]
    for other in SMALL + NARROW:
        pairs += [pair for common in ("float32", "int32") for pair in ((common, other), (other, common))]
    for source, target in pairs:
        array = inputs(source, target)
        by_tensorflow = source in COMMON and target in COMMON
        cast = tf.cast(array, target).numpy() if by_tensorflow else array.astype(target)
        arrays[f"cast/{source}/{target}"] = np.concatenate([raw(array), raw(cast)])
    OUT.parent.mkdir(exist_ok=True)
    np.savez_compressed(OUT, **arrays)


if __name__ == "__main__":
    main()
