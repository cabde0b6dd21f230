"""Writes tensor/npy/testdata with NumPy.

forms.npz holds arrays in the ways that NumPy can store them, and plain.npz the
same values as little-endian, row-major arrays with strings as UTF-8 bytes.
"""

import zipfile
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

OUT = Path(__file__).resolve().parent.parent / "tensor/npy/testdata"
CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def forms() -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for code in CODES:
        values = np.arange(24).reshape(2, 3, 4)
        array = (values + 0.5j if code[0] == "c" else values).astype(code)
        arrays[code] = array
        arrays[f"{code}_big_fortran"] = np.asfortranarray(array.astype(f">{code}"))
    words = np.array([["", "a", "naïve"], ["用户", "😀 x", "a\0b and a longer one"]])
    arrays["str"] = words
    arrays["str_big_fortran"] = np.asfortranarray(words.astype(words.dtype.newbyteorder(">")))
    arrays["bytes"] = np.array([b"\xff\x00\xfe", b"", b"abc"])
    arrays["scalar"] = np.array(2.5, "f4")
    arrays["scalar_str"] = np.array("héllo")
    arrays["empty"] = np.zeros((0, 3), "f4")
    arrays["empty_rows"] = np.zeros((2**40, 0), "i8")
    arrays["empty_str"] = np.zeros((0,), "U1")
    arrays["loose_bool"] = np.array([0, 1, 2, 255], "u1").view("b1")
    for name, shape in {"tiles": (37, 35), "rank6": (3, 1, 4, 2, 5, 2)}.items():
        arrays[f"fortran_{name}"] = np.asfortranarray(np.arange(np.prod(shape), dtype="i2").reshape(shape))
    return arrays


def plain(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "U":
        return np.array([s.encode() for s in array.flat], "S").reshape(array.shape)
    if array.dtype.kind == "b":
        return np.array(array.view("u1") != 0, order="C")
    return array.astype(array.dtype.newbyteorder("<"), order="C")


def save(name: str, arrays: dict[str, np.ndarray], version: tuple[int, int] | None = None) -> None:
    """Does what np.savez_compressed does, with a choice of format version."""
    with zipfile.ZipFile(OUT / name, "w", zipfile.ZIP_DEFLATED) as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=version)


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    arrays = forms()
    save("forms.npz", arrays)
    save("plain.npz", {name: plain(array) for name, array in arrays.items()})
    for major in (2, 3):
        save(f"version{major}.npz", {"x": np.array([1, 2], "i4")}, (major, 0))
    named: dict[str, Any] = {"ids": np.array([7, 8]), "dense/kernel:0": np.eye(2, dtype="f4")}
    np.savez(OUT / "savez.npz", **named)
    refused = {
        "pickled": np.array([{"a": 1}], object),
        "records": np.zeros(2, [("x", "f4"), ("y", "i4")]),
        "dates": np.array(["2020-01-01"], "datetime64[D]"),
        "bfloat16": np.ones(2, ml_dtypes.bfloat16),
        "surrogate": np.array(["\ud800"]),
    }
    save("refused.npz", refused)


if __name__ == "__main__":
    main()
