"""Writes full-size models for the benchmark, each into a folder of its name under the current one.

    python make_zoo.py mobilenet effnet resnet50 lstm ranker
    TF_USE_LEGACY_KERAS=1 python make_zoo.py minilm gpt2

With no names it lists them all. Those in LEGACY need the second form, with tf-keras 2.21 and
transformers 4.57, and some download pretrained weights. The others have random weights.
"""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

keras = tf.keras
layers = keras.layers
rng = np.random.default_rng(0)


def export(name: str, model: Any, sample: Any, spec: Any) -> None:
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0  # so that one step sets realistic statistics
    model(sample, training=True)
    if name in LEGACY:
        tf.saved_model.save(model, name)
    else:
        model.export(name, verbose=False, input_signature=[spec])


def application(name: str, kind: str, scale: float = 1, side: int = 224) -> None:
    sample = rng.random((4, side, side, 3), dtype=np.float32) * scale
    model = getattr(keras.applications, kind)(weights=None, input_shape=(side, side, 3))
    export(name, model, sample, tf.TensorSpec([None, side, side, 3], name="x"))


def on_tokens(name: str, length: int | None, *body: Any, mask: bool = False) -> None:
    embed = layers.Embedding(20000, 64, mask_zero=mask)
    model = keras.Sequential([keras.Input((length,), dtype="int32"), embed, *body, layers.Dense(1, "sigmoid")])
    export(name, model, np.ones((1, length or 9), "int32"), tf.TensorSpec([None, length], tf.int32, name="x"))


def ranker(name: str) -> None:
    ids, dense = keras.Input((26,), dtype="int32", name="ids"), keras.Input((13,), name="dense_features")
    h = layers.Concatenate()([layers.Embedding(10000, 16)(ids[:, k]) for k in range(26)] + [dense])
    for width in (1024, 512, 256):
        h = layers.Dropout(0.1)(layers.ReLU()(layers.BatchNormalization()(layers.Dense(width)(h))))
    model = keras.Model({"ids": ids, "dense": dense}, layers.Dense(1, "sigmoid")(h))
    sample = {"ids": rng.integers(0, 10000, (64, 26), np.int32), "dense": rng.random((64, 13), np.float32)}
    export(name, model, sample, {k: tf.TensorSpec([None, v.shape[1]], v.dtype, k) for k, v in sample.items()})


def keras_transformer(name: str) -> None:
    ids = keras.Input((None,), dtype="int32")
    h = layers.Embedding(20000, 256)(ids)
    for _ in range(4):
        h = layers.LayerNormalization(epsilon=1e-6)(h + layers.MultiHeadAttention(8, 32)(h, h))
        h = layers.LayerNormalization(epsilon=1e-6)(h + layers.Dense(256)(layers.Dense(1024, "gelu")(h)))
    model = keras.Model(ids, layers.Dense(10)(layers.GlobalAveragePooling1D()(h)))
    export(name, model, np.ones((1, 9), "int32"), tf.TensorSpec([None, None], tf.int32, name="x"))


def unet(name: str) -> None:
    def block(h: Any, width: int) -> Any:
        for _ in range(2):
            h = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(width, 3, padding="same")(h)))
        return h

    x = h = keras.Input((None, None, 3))
    skips = []
    for width in (16, 32, 64):
        skips.append(block(h, width))
        h = layers.MaxPool2D()(skips[-1])
    for skip in reversed(skips):
        up = layers.Conv2DTranspose(skip.shape[-1], 2, strides=2)(h)
        h = block(layers.Concatenate()([up, skip]), skip.shape[-1])
    sample, spec = rng.random((4, 64, 64, 3), np.float32), tf.TensorSpec([None, None, None, 3], name="x")
    export(name, keras.Model(x, layers.Conv2D(2, 1)(h)), sample, spec)


def tf1_lstm(name: str) -> None:
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.int32, [None, None], "x")
        embedded = tf.gather(v1.get_variable("words", [20000, 64], use_resource=False), x)
        outputs, _ = v1.nn.dynamic_rnn(v1.nn.rnn_cell.LSTMCell(128), embedded, dtype=tf.float32)
        y = tf.matmul(outputs[:, -1], v1.get_variable("head", [128, 2], use_resource=False))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, name, {"x": x}, {"y": y})
    v1.enable_control_flow_v2()


def pretrained(kind: str, source: str) -> Any:
    import transformers
    import transformers.modeling_tf_pytorch_utils as loader

    # transformers 4.57 iterates over a safetensors file, which only a dict allows.
    load = loader.load_pytorch_state_dict_in_tf2_model
    loader.load_pytorch_state_dict_in_tf2_model = lambda model, file, *args, **options: load(
        model, {key: file.get_tensor(key) for key in file.keys()}, *args, **options  # noqa: SIM118
    )
    try:
        return getattr(transformers, kind).from_pretrained(source)
    finally:
        loader.load_pytorch_state_dict_in_tf2_model = load


def transformer(name: str, source: str, kind: str = "TFAutoModel") -> None:
    model = pretrained(kind, source)
    tf.saved_model.save(model, name, tf.function(model.serving).get_concrete_function(model.input_signature))


def gpt2(name: str) -> None:
    model = pretrained("TFGPT2LMHeadModel", "distilbert/distilgpt2")

    @tf.function
    def step(ids: tf.Tensor, past: tf.Tensor) -> dict[str, tf.Tensor]:
        out = model(input_ids=ids, past_key_values=tf.unstack(past), use_cache=True)
        return {"logits": out.logits[:, -1, :], "present": tf.stack(out.past_key_values)}

    specs = tf.TensorSpec([1, None], tf.int32, "ids"), tf.TensorSpec([6, 2, 1, 12, None, 64], name="past")
    root = tf.Module()
    root.model = model
    tf.saved_model.save(root, name, step.get_concrete_function(*specs))


def two_way_lstm() -> Any:
    return layers.Bidirectional(layers.LSTM(64, return_sequences=True)), layers.Bidirectional(layers.LSTM(64))


def text_convolutions() -> Any:
    return layers.Conv1D(128, 5, activation="relu"), layers.Conv1D(128, 5, activation="relu"), layers.GlobalMaxPool1D()


CURRENT: dict[str, Callable[[str], None]] = {
    "mobilenet": lambda name: application(name, "MobileNetV2"),
    "effnet": lambda name: application(name, "EfficientNetB0", 255),
    "resnet50": lambda name: application(name, "ResNet50"),
    "lstm": lambda name: on_tokens(name, 50, layers.LSTM(128)),
    "ranker": ranker,
    "densenet": lambda name: application(name, "DenseNet121"),
    "inception": lambda name: application(name, "InceptionV3", side=299),
    "xception": lambda name: application(name, "Xception", side=299),
    "mobilenet_v3": lambda name: application(name, "MobileNetV3Small", 255),
    "convnext": lambda name: application(name, "ConvNeXtTiny", 255),
    "unet": unet,
    "gru": lambda name: on_tokens(name, 50, layers.GRU(128)),
    "gru_any_length": lambda name: on_tokens(name, None, layers.GRU(128)),
    "two_way_lstm": lambda name: on_tokens(name, None, *two_way_lstm()),
    "masked_lstm": lambda name: on_tokens(name, 50, layers.LSTM(128), mask=True),
    "text_cnn": lambda name: on_tokens(name, 200, *text_convolutions()),
    "keras_transformer": keras_transformer,
}
LEGACY: dict[str, Callable[[str], None]] = {
    "minilm": lambda name: transformer(name, "sentence-transformers/all-MiniLM-L6-v2"),
    "gpt2": gpt2,
    "distilbert": lambda name: transformer(name, "distilbert/distilbert-base-uncased"),
    "t5_encoder": lambda name: transformer(name, "google-t5/t5-small", "TFT5EncoderModel"),
    "vit": lambda name: transformer(name, "google/vit-base-patch16-224", "TFViTForImageClassification"),
    "tf_keras_resnet50v2": lambda name: application(name, "ResNet50V2"),
    "tf_keras_lstm": lambda name: on_tokens(name, None, *two_way_lstm()),
    "tf1_lstm": tf1_lstm,
}

if __name__ == "__main__":
    if not sys.argv[1:]:
        print("Keras 3:", *CURRENT, "\nTF_USE_LEGACY_KERAS=1:", *LEGACY)
    for wanted in sys.argv[1:]:
        (CURRENT | LEGACY)[wanted](wanted)
