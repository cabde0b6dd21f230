"""Writes tensor/tfexample/testdata: a tf.train.Example as TensorFlow serializes it."""

from pathlib import Path

import tensorflow as tf

OUT = Path(__file__).resolve().parent.parent / "tensor/tfexample/testdata"


def main() -> None:
    features = {
        "age": {"int64_list": {"value": [-3]}},
        "blob": {"bytes_list": {"value": [b"\x00\xff"]}},
        "flag": {"int64_list": {"value": [1]}},
        "ids": {"int64_list": {"value": [0, 300, -(2**63), 2**63 - 1]}},
        "long": {"bytes_list": {"value": [b"x" * 200]}},
        "matrix": {"float_list": {"value": [1, 2, 3, 4]}},
        "no_floats": {"float_list": {}},
        "no_texts": {"bytes_list": {}},
        "score": {"float_list": {"value": [0.1]}},
        "words": {"bytes_list": {"value": [b"a", b"", "用户".encode()]}},
    }
    example = tf.train.Example(features={"feature": features})
    OUT.mkdir(parents=True, exist_ok=True)
    (OUT / "every_kind.bin").write_bytes(example.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
