"""Calls a server with tensorflow-serving-api, and compares its answers with Python TensorFlow's.

Usage: python scripts/serving_client.py MODELS ADDRESS SOCKET DESCRIPTORS

The server starts with MODELS/protocols, and allows reloading its config. The client's
protobuf descriptors are written to the file DESCRIPTORS.
"""

import sys
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf import descriptor_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.ops import map_ops
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    input_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

models, address, socket, descriptors = Path(sys.argv[1]).resolve(), *sys.argv[2:]
NO_PROXY = [("grpc.enable_http_proxy", 0)]
channel = grpc.insecure_channel(address, NO_PROXY)
predictions = prediction_service_pb2_grpc.PredictionServiceStub(channel)
management = model_service_pb2_grpc.ModelServiceStub(channel)
NAMES = ["protocols", "dtypes", "maps", "defaults", "unusual"]


def request(model: str, signature: str = "", **inputs: Any) -> Any:
    made = predict_pb2.PredictRequest(model_spec={"name": model, "signature_name": signature})
    for name, value in inputs.items():
        made.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return made


def reload_config() -> None:
    reload = model_management_pb2.ReloadConfigRequest()
    for name in NAMES:
        config = reload.config.model_config_list.config.add(name=name, base_path=str(models / name))
        config.model_platform, config.version_labels["stable"] = "tensorflow", 1
        config.model_version_policy.specific.versions.append(1)
    assert management.HandleReloadConfigRequest(reload).status.error_code == 0
    status = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "maps"})
    (version,) = management.GetModelStatus(status).model_version_status
    assert (version.version, version.state, version.status.error_code) == (1, version.AVAILABLE, 0)


def predict() -> None:
    inputs = {"words": [b"a\xff", b""], "flags": [True, False]}
    model = tf.saved_model.load(str(models / "protocols"))
    want = model.signatures["mixed"](**{k: tf.constant(v) for k, v in inputs.items()})
    mixed = request("protocols", "mixed", **inputs)
    mixed.model_spec.version_label = "stable"
    got = predictions.Predict(mixed, compression=grpc.Compression.Gzip)
    spec = got.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("protocols", 1, "mixed")
    assert set(got.outputs) == set(want)
    for name, value in want.items():
        np.testing.assert_array_equal(tf.make_ndarray(got.outputs[name]), value)
    mixed.output_filter.append("lengths")
    over_socket = prediction_service_pb2_grpc.PredictionServiceStub(grpc.insecure_channel(f"unix:{socket}", NO_PROXY))
    assert {name: list(t.int_val) for name, t in over_socket.Predict(mixed).outputs.items()} == {"lengths": [2, 0]}
    assert list(predictions.Predict(request("defaults", x=2.0)).outputs["y"].float_val) == [6]


def every_dtype() -> None:
    """The model has a signature for each, which gives back its input. These are those that Python can serialize."""
    signatures = [name for name in saved_signatures("dtypes") if not name.startswith(("float8", "q"))]
    assert len(signatures) == 16
    for name in signatures:
        dtype = tf.as_dtype(name)
        want = (np.arange(600).reshape(2, 300) % 100 - 3).astype("S" if dtype == tf.string else dtype.as_numpy_dtype)
        asked = request("dtypes", name)
        serialized = tf.io.serialize_tensor(tf.constant(want, dtype)).numpy()
        asked.inputs["x"].ParseFromString(serialized)
        got = predictions.Predict(asked).outputs["y"]
        assert not got.tensor_content, name
        assert tf.io.serialize_tensor(tf.io.parse_tensor(got.SerializeToString(), dtype)).numpy() == serialized, name


def a_map() -> None:
    m = map_ops.tensor_map_insert(map_ops.empty_tensor_map(), "a", tf.constant([1.0, 2.0]))
    asked = request("maps", key="a")
    asked.inputs["m"].ParseFromString(tf.io.serialize_tensor(m).numpy())
    got = tf.io.parse_tensor(predictions.Predict(asked).outputs["map"].SerializeToString(), tf.variant)
    np.testing.assert_array_equal(map_ops.tensor_map_lookup(got, "doubled", tf.float32), [2, 4])


def examples() -> None:
    given = input_pb2.Input()
    with_context = given.example_list_with_context
    with_context.context.features.feature["x"].float_list.value.append(2)
    with_context.examples.add()
    with_context.examples.add().features.feature["x"].float_list.value.append(4)
    classify, regress = ({"name": "protocols", "signature_name": name} for name in ("classify", "regress"))

    classified = predictions.Classify(classification_pb2.ClassificationRequest(model_spec=classify, input=given))
    pairs = [[(c.label, c.score) for c in row.classes] for row in classified.result.classifications]
    assert pairs == [[("high", 3), ("low", -3)], [("high", 4), ("low", -4)]]
    regressed = predictions.Regress(regression_pb2.RegressionRequest(model_spec=regress, input=given))
    assert [r.value for r in regressed.result.regressions] == [3, 4]

    tasks = [{"model_spec": s, "method_name": "tensorflow/serving/" + s["signature_name"]} for s in (regress, classify)]
    first, second = predictions.MultiInference(inference_pb2.MultiInferenceRequest(tasks=tasks, input=given)).results
    assert (first.model_spec, first.regression_result) == (regressed.model_spec, regressed.result)
    assert (second.model_spec, second.classification_result) == (classified.model_spec, classified.result)


def saved_signatures(name: str) -> Any:
    saved = saved_model_pb2.SavedModel.FromString((models / name / "saved_model.pb").read_bytes())
    return saved.meta_graphs[0].signature_def


def metadata() -> None:
    for name in NAMES:
        asked = get_model_metadata_pb2.GetModelMetadataRequest(model_spec={"name": name})
        asked.metadata_field.append("signature_def")
        got = get_model_metadata_pb2.SignatureDefMap()
        assert predictions.GetModelMetadata(asked).metadata["signature_def"].Unpack(got)
        assert dict(got.signature_def) == dict(saved_signatures(name)), name


def a_missing_model() -> None:
    try:
        predictions.Predict(request("missing"))
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.NOT_FOUND and error.details().startswith("Servable not found")
    else:
        raise AssertionError("a missing model answered")


def add_descriptors(file: Any, to: Any) -> None:
    """Adds each file once, after those that it imports."""
    if all(file.name != added.name for added in to.file):
        for imported in file.dependencies:
            add_descriptors(imported, to)
        file.CopyToProto(to.file.add())


for check in reload_config, predict, every_dtype, a_map, examples, metadata, a_missing_model:
    check()
files = descriptor_pb2.FileDescriptorSet()
add_descriptors(prediction_service_pb2.DESCRIPTOR, files)
add_descriptors(model_management_pb2.DESCRIPTOR, files)
Path(descriptors).write_bytes(files.SerializeToString())
