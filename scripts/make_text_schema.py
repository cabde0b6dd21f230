"""Writes internal/savedmodel/schema.binpb: the names, numbers and types of a SavedModel's fields."""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2
from tensorflow.core.protobuf import saved_model_pb2

OUT = Path(__file__).resolve().parent.parent / "internal" / "savedmodel" / "schema.binpb"


def add(schema: Any, file: Any) -> None:
    if any(known.name == file.name for known in schema.file):
        return
    for dependency in file.dependencies:
        add(schema, dependency)
    added = schema.file.add()
    file.CopyToProto(added)
    added.ClearField("options")


def main() -> None:
    schema = descriptor_pb2.FileDescriptorSet()
    add(schema, saved_model_pb2.DESCRIPTOR)
    OUT.write_bytes(schema.SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
