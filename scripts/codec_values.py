"""Builds and checks TensorFlow values from plain descriptions, with TensorFlow's own ops.

A description is what internal/codectest reads: a dtype, a shape, and either the
hex of the elements ("data"), a hex for each string ("strings"), or "variants".
"""

import math
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import tensor_pb2
from tensorflow.python.ops import map_ops

Description = dict[str, Any]
STRING, VARIANT = 7, 21
ops = tf.raw_ops


def describe(t: tf.Tensor) -> Description:
    """Describes a tensor that is not a variant."""
    described = {"dtype": t.dtype.as_datatype_enum, "shape": t.shape.as_list()}
    flat = tf.reshape(t, [-1]).numpy()
    if t.dtype == tf.string:
        return described | {"strings": [s.hex() for s in flat]}
    return described | {"data": flat.tobytes().hex()}


def build(d: Description) -> tf.Tensor:
    if d["dtype"] == VARIANT:
        elements = [build_variant(v) for v in d["variants"]]
        if elements:
            return tf.reshape(ops.Pack(values=elements), tf.constant(d["shape"], tf.int64))
    # Only parse_tensor makes every dtype.
    proto = tensor_pb2.TensorProto(
        dtype=d["dtype"],
        tensor_shape=tf.TensorShape(d["shape"]).as_proto(),
        tensor_content=bytes.fromhex(d.get("data", "")),
        string_val=[bytes.fromhex(s) for s in d.get("strings", [])],
    )
    return tf.io.parse_tensor(proto.SerializeToString(), tf.as_dtype(d["dtype"]))


def build_variant(v: Description) -> tf.Tensor:
    tensors = [t and build(t) for t in v["tensors"]]
    if v["kind"] == "map":
        handle = map_ops.empty_tensor_map()
        for key, value in zip(tensors[::2], tensors[1::2], strict=True):
            handle = map_ops.tensor_map_insert(handle, key, value)
        return handle
    if v["kind"] == "optional":
        return ops.OptionalFromValue(components=tensors) if tensors else ops.OptionalNone()
    shape = tf.constant(-1 if v["shape"] is None else v["shape"], tf.int32)
    handle = ops.EmptyTensorList(element_shape=shape, max_num_elements=v["max"], element_dtype=v["dtype"])
    handle = ops.TensorListResize(input_handle=handle, size=len(tensors))
    for i, element in enumerate(tensors):
        if element is not None:
            handle = ops.TensorListSetItem(input_handle=handle, index=i, item=element)
    return handle


def expect(got: object, want: object) -> None:
    if got != want:
        raise AssertionError(f"got {got}, want {want}")


def verify(t: tf.Tensor, d: Description) -> None:
    """Raises unless t is what d describes."""
    if d["dtype"] != VARIANT:
        expect(low_bits(describe(t)), low_bits(d))
        return
    expect(t.shape.as_list(), d["shape"])
    if math.prod(d["shape"]):
        for element, v in zip(tf.unstack(tf.reshape(t, [-1])), d["variants"], strict=True):
            verify_variant(element, v)


def low_bits(d: Description) -> Description:
    """Clears the bits that an integer narrower than a byte does not use."""
    mask = {29: 0x0F, 30: 0x0F, 31: 0x03, 32: 0x03}.get(d["dtype"])
    return d | {"data": bytes(b & mask for b in bytes.fromhex(d["data"])).hex()} if mask else d


def verify_variant(handle: tf.Tensor, v: Description) -> None:
    tensors = v["tensors"]
    if v["kind"] == "map":
        expect(int(map_ops.tensor_map_size(handle)), len(tensors) // 2)
        for key, value in zip(tensors[::2], tensors[1::2], strict=True):
            verify(map_ops.tensor_map_lookup(handle, build(key), tf.as_dtype(value["dtype"])), value)
    elif v["kind"] == "optional":
        expect(bool(ops.OptionalHasValue(optional=handle)), bool(tensors))
        if tensors:
            types, shapes = [t["dtype"] for t in tensors], [t["shape"] for t in tensors]
            got = ops.OptionalGetValue(optional=handle, output_types=types, output_shapes=shapes)
            for component, want in zip(got, tensors, strict=True):
                verify(component, want)
    else:
        verify_list(handle, v)


def verify_list(handle: tf.Tensor, v: Description) -> None:
    expect(int(ops.TensorListLength(input_handle=handle)), len(v["tensors"]))
    shape = ops.TensorListElementShape(input_handle=handle, shape_type=tf.int64).numpy().tolist()
    expect(shape, -1 if v["shape"] is None else v["shape"])
    for i, want in enumerate(v["tensors"]):
        if want is not None:
            verify(
                ops.TensorListGetItem(input_handle=handle, index=i, element_shape=-1, element_dtype=v["dtype"]), want
            )
