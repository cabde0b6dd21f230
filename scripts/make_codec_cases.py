"""Records what TensorFlow writes and reads as TensorProto, for the Go codec's tests.

make_codec_cases.py                       rewrites internal/codectest/testdata
make_codec_cases.py --out DIR --seed N    writes other random cases
make_codec_cases.py --verify FILE         has TensorFlow parse cases whose bytes Go wrote
"""

import argparse
import json
import math
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

import tensorflow as tf
from codec_values import STRING, VARIANT, Description, build, describe, ops, verify
from google.protobuf.message import DecodeError
from tensorflow.core.framework import tensor_pb2
from tensorflow.python.ops import composite_tensor_ops

DTYPES = [n for n in range(1, 34) if n not in (20, VARIANT)]  # 20 is a resource
BOOL, FLOAT, INT32, INT64 = 10, 1, 3, 9
NARROW_BITS = {29: 4, 30: 4, 31: 2, 32: 2}
SIGNED_NARROW = (29, 31)
# The dtypes that have list kernels.
LIST_DTYPES = [FLOAT, INT32, INT64, STRING, BOOL, 19]

# Ways to write a tensor that serialize_tensor does not use, and ways to get it wrong.
FORMS = {
    "content wins over typed values": "0801 120412020801 22040000803f 2a0400000040",
    "content is not repeated": "0801 120412020802 22040000803f",
    "content too long": "0801 1200 22080000803f0000803f",
    "empty content leaves typed values": "0801 1200 2200 2a0400000040",
    "content twice": "0801 1200 22040000803f 220400000040",
    "junk content in an empty tensor": "0801 12021200 2203010203",
    "last float repeated": "0801 120412020805 2a080000803f00000040",
    "last string repeated": "0807 120412020803 420161 42026263",
    "last half repeated": "0813 120412020803 6a028078",
    "last bfloat16 repeated": "080e 120412020803 6a02807f",
    "last complex repeated": "0808 120412020803 4a080000803f00000040",
    "last float8 repeated": "0818 120412020803 9201020102",
    "last int4 repeated": "081d 120412020803 3a020107",
    "float8 twice": "0819 120412020803 9201020102 92010107",
    "no values": "0802 120412020803",
    "no strings": "0807 120412020802",
    "values in another dtype's field": "0801 120412020802 3a020102",
    "surplus values": "0803 120412020802 3a0401020304",
    "surplus strings": "0807 1200 420161 420162",
    "unpacked floats": "0801 120412020802 2d0000803f 2d00000040",
    "unpacked doubles": "0802 1200 31000000000000f03f",
    "packed and unpacked mixed": "0809 120412020804 5001 52020203 5004",
    "uint8 out of range": "0804 120412020802 3a0cac02ffffffffffffffffff01",
    "int8 out of range": "0806 1200 3a02c801",
    "int32 -1 in five bytes": "0803 1200 3a05ffffffff0f",
    "half above 16 bits": "0813 1200 6a0380f804",
    "odd complex parts": "0808 120412020802 4a0c0000803f0000004000004040",
    "one complex part": "0812 1200 6208000000000000f03f",
    "bool_val 2": "080a 1200 5a0102",
    "bool_val 256": "080a 1200 5a028002",
    "bool byte 2 in content": "080a 1200 220102",
    "uint32 and uint64 fields": "0816 1200 820105ffffffff0f 8a010101",
    "signalling NaN": "0801 1200 2a040100807f",
    "no shape": "0801 2a040000803f",
    "unknown rank ignored": "0801 1206120208021801 2a040000803f",
    "shape twice": "0803 120412020802 120412020803 3a0107",
    "dtype last": "3a0107 1200 0803",
    "dim name, version and unknown fields": "0803 120712050802120178 1805 f80101 fa010100 fb01fc01 3a0107",
    "dtype with the wrong wire type": "0803 0a0101 1200 3a0107",
    "strings in content": "0807 120412020803 2206010002616263",
    "strings in content, cut short": "0807 120412020803 22050100026162",
    "strings in content, with a surplus": "0807 120412020803 220701000261626364",
    "packed floats cut short": "0801 1200 2a03000080",
    "varint cut short": "0803 1200 3a0180",
    "message cut short": "0801 1200 22040000",
    "field number 0": "0801 1200 0000",
    "nothing": "",
    "negative dim": "0801 120d120b08ffffffffffffffffff01",
    "ref dtype": "0865 1200",
    "unknown dtype": "0863 1200",
    "rank 254": "0803 12f807" + "12020801" * 254,
    "rank 255": "0803 12fc07" + "12020801" * 255,
    "zero, then huge dims": "0801 1214 1200 120708808080808020 120708808080808020",
    "huge dims, then zero": "0801 1214 120708808080808020 120708808080808020 1200",
}


class Maker:
    """Makes descriptions of random values."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)

    def tensor(self, dtype: int, shape: list[int]) -> Description:
        d: Description = {"dtype": dtype, "shape": shape}
        n = math.prod(shape)
        if dtype == STRING:
            return d | {"strings": [self.rng.randbytes(self.rng.choice([0, 1, 5, 30])).hex() for _ in range(n)]}
        if dtype == BOOL:
            return d | {"data": bytes(self.rng.randrange(2) for _ in range(n)).hex()}
        if bits := NARROW_BITS.get(dtype):
            low = -(1 << bits - 1) if dtype in SIGNED_NARROW else 0
            return d | {"data": bytes(self.rng.randrange(low, low + (1 << bits)) & 0xFF for _ in range(n)).hex()}
        return d | {"data": self.rng.randbytes(n * build(self.empty(dtype)).numpy().itemsize).hex()}

    @staticmethod
    def empty(dtype: int) -> Description:
        return {"dtype": dtype, "shape": [0]}

    def shape(self) -> list[int]:
        return self.rng.choice([[], [], [1], [3], [0], [2, 2], [2, 0, 3]])

    def value(self, depth: int) -> Description:
        if depth == 0 or self.rng.random() < 0.4:
            return self.tensor(self.rng.choice(DTYPES), self.shape())
        return self.variants(self.rng.choice([[], [], [], [2], [1, 2], [0]]), depth)

    def variants(self, shape: list[int], depth: int) -> Description:
        return {"dtype": VARIANT, "shape": shape, "variants": [self.variant(depth) for _ in range(math.prod(shape))]}

    def variant(self, depth: int) -> Description:
        kind, n = self.rng.choice(["map", "map", "list", "optional"]), self.rng.randrange(4)
        if kind == "map":
            keys = {json.dumps(key): key for key in (self.value(0) for _ in range(n))}
            return map_of(*(t for key in keys.values() for t in (key, self.value(depth - 1))))
        if kind == "optional":
            return {"kind": kind, "tensors": [self.value(depth - 1) for _ in range(n)]}
        dtype, shape = self.rng.choice(LIST_DTYPES + [VARIANT] * 3 * (depth > 1)), self.rng.choice([[], [2]])
        elements = [
            self.variants(shape, depth - 1) if dtype == VARIANT else self.tensor(dtype, shape) for _ in range(n)
        ]
        return {
            "kind": kind,
            "dtype": dtype,
            "shape": self.rng.choice([None, shape, [-1] * len(shape)]),
            "max": self.rng.choice([-1, n, 300]),
            "tensors": [None if self.rng.random() < 0.3 else element for element in elements],
        }


def map_of(*tensors: Description) -> Description:
    return {"kind": "map", "tensors": list(tensors)}


def scalar(variant: Description) -> Description:
    return {"dtype": VARIANT, "shape": [], "variants": [variant]}


def values(maker: Maker, randoms: int) -> Iterator[tuple[str, Description]]:
    for dtype in DTYPES:
        name = tf.as_dtype(dtype).name
        yield name, maker.tensor(dtype, [2, 3])
        yield f"{name} key and value", scalar(map_of(maker.tensor(dtype, []), maker.tensor(dtype, [2, 3])))
        yield f"{name} vector key, empty value", scalar(map_of(maker.tensor(dtype, [2]), maker.tensor(dtype, [0, 2])))
    yield "long integers", scalar(map_of(maker.tensor(6, [257]), maker.tensor(5, [300])))
    nest = maker.tensor(FLOAT, [2])
    for _ in range(49):
        nest = scalar(map_of(maker.tensor(BOOL, []), nest))
    yield "49 levels", nest
    for i in range(randoms):
        yield f"random {i}", maker.variants(maker.rng.choice([[], [], [2]]), 3)


def written(maker: Maker, randoms: int) -> Iterator[Description]:
    for name, value in values(maker, randoms):
        try:
            proto = tf.io.serialize_tensor(build(value)).numpy().hex()
        except tf.errors.NotFoundError:  # no kernel writes this dtype at the top level
            proto = ""
        yield {"name": name, "proto": proto, "value": value}


def others() -> Iterator[Description]:
    """Yields variants of the types that Go keeps as plain data."""
    ragged = tf.ragged.constant([[[1, 2], []], [], [[3]]])
    matrices = tf.constant([[[0, 1.0, 0], [2, 0, 3]], [[0, 0, 0], [0, 4, 0]]])

    def encode(r: tf.RaggedTensor, batched: bool) -> tf.Tensor:
        return ops.RaggedTensorToVariant(
            rt_nested_splits=r.nested_row_splits, rt_dense_values=r.flat_values, batched_input=batched
        )

    def compress(dense: tf.Tensor) -> tf.Tensor:
        return ops.DenseToCSRSparseMatrix(dense_input=dense, indices=tf.where(dense))

    sparse = tf.sparse.from_dense(matrices[0])
    for name, t in {
        "ragged": encode(ragged, False),
        "ragged with int32 splits": encode(ragged.with_row_splits_dtype(tf.int32), False),
        "ragged rows": encode(ragged, True),
        "dense rows of a ragged": encode(ragged[0], True),
        "list of ragged rows": ops.TensorListFromTensor(tensor=encode(ragged, True), element_shape=-1),
        "sparse matrix": compress(matrices[0]),
        "batch of sparse matrices": compress(matrices),
        "sparse matrix of zeros": compress(tf.zeros([2, 3], tf.float64)),
        "sparse tensor": tf.io.serialize_sparse(sparse, tf.variant),
        "composite": composite_tensor_ops.composite_tensor_to_variants(ragged),
    }.items():
        yield {"name": name, "proto": tf.io.serialize_tensor(t).numpy().hex()}


def parsed(name: str, proto: bytes) -> Description:
    """Records what parse_tensor makes of proto: a value, or None for an error."""
    try:
        dtype = tensor_pb2.TensorProto.FromString(proto).dtype
        value = describe(tf.io.parse_tensor(proto, tf.as_dtype(dtype if dtype in DTYPES else FLOAT)))
    except (DecodeError, tf.errors.InvalidArgumentError):
        value = None
    return {"name": name, "proto": proto.hex(), "value": value}


def write(path: Path, cases: Iterable[Description]) -> None:
    path.write_text("".join(json.dumps(case, separators=(",", ":")) + "\n" for case in cases))


def verify_file(path: Path) -> None:
    cases = [json.loads(line) for line in path.read_text().splitlines()]
    for case in cases:
        try:
            verify(tf.io.parse_tensor(bytes.fromhex(case["proto"]), case["value"]["dtype"]), case["value"])
        except Exception as error:
            error.add_note(f"in case {case['name']!r}")
            raise
    print(f"verified {len(cases)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent.parent / "internal/codectest/testdata")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--random", type=int, default=40, help="how many random nests of variants to write")
    parser.add_argument("--verify", type=Path)
    args = parser.parse_args()
    if args.verify:
        verify_file(args.verify)
        return
    write(args.out / "written.jsonl", written(Maker(args.seed), args.random))
    write(args.out / "others.jsonl", others())
    write(args.out / "parsed.jsonl", (parsed(name, bytes.fromhex(text)) for name, text in FORMS.items()))


if __name__ == "__main__":
    main()
