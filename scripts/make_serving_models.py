"""Writes the models that test serving, and what Python TensorFlow answers for the ranking model.

Usage: python scripts/make_serving_models.py
"""

import json
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np
import tensorflow as tf
from make_workloads import Outputs, save

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "testdata" / "models"

NUMBERS = [f"number_{i:02}" for i in range(80)]
FLAGS = [f"flag_{i:02}" for i in range(10)]
IDS = [f"id_{i:02}" for i in range(30)]
CATEGORIES = [f"category_{i:02}" for i in range(20)]
TEXTS = [f"text_{i:02}" for i in range(10)]
WORDS, BUCKETS, WIDTH, TABLES = 200, 256, 4, 4


def ranking(path: Path) -> None:
    """Scores candidates from 150 features: vocabularies, hashes and embeddings under three dense layers."""
    m = tf.Module()
    sparse = len(IDS + CATEGORIES + TEXTS)
    m.embeddings = tf.Variable(tf.random.normal([4 * BUCKETS, WIDTH]))
    sizes = [len(NUMBERS + FLAGS) + sparse * WIDTH, 64, 32, 1]
    m.kernels = [tf.Variable(tf.random.normal([a, b], stddev=a**-0.5)) for a, b in zip(sizes, sizes[1:], strict=False)]

    def score(**features: tf.Tensor) -> Outputs:
        rows = [features[name] % BUCKETS for name in IDS]
        rows += [m.tables[i % TABLES].lookup(features[name]) for i, name in enumerate(CATEGORIES)]
        rows += [tf.strings.to_hash_bucket_fast(features[name], BUCKETS) for name in TEXTS]
        embedded = tf.gather(m.embeddings, tf.stack(rows, 1) + np.arange(sparse) % 4 * BUCKETS)
        numbers = tf.math.log1p(tf.abs(tf.stack([features[name] for name in NUMBERS], 1)))
        flags = tf.cast(tf.stack([features[name] for name in FLAGS], 1), tf.float32)
        x = tf.concat([numbers, flags, tf.reshape(embedded, [-1, sparse * WIDTH])], 1)
        for kernel in m.kernels[:-1]:
            x = tf.nn.relu(x @ kernel)
        scores = tf.sigmoid(x @ m.kernels[-1])[:, 0]
        return {"score": scores, "order": tf.argsort(scores, direction="DESCENDING")}

    kinds = [(NUMBERS, tf.float32), (FLAGS, tf.bool), (IDS, tf.int64), (CATEGORIES + TEXTS, tf.string)]
    with TemporaryDirectory() as scratch, chdir(scratch):  # the model records each asset's path
        m.tables = []
        for i in range(TABLES):
            vocab = Path(f"vocab_{i}.txt")
            vocab.write_text("".join(f"word{(n + 50 * i) % WORDS}\n" for n in range(WORDS)), encoding="utf-8")
            words = tf.lookup.TextFileInitializer(str(vocab), tf.string, -2, tf.int64, -1)
            m.tables.append(tf.lookup.StaticHashTable(words, WORDS))
        save(path, m, serving_default=(score, {name: ([None], dtype) for names, dtype in kinds for name in names}))


def ranking_case(path: Path) -> str:
    """A request of three candidates, with Python's answer."""
    rng = np.random.default_rng(1)
    inputs = {name: rng.normal(0, 10, 3).round(2).tolist() for name in NUMBERS}
    inputs |= {name: (rng.random(3) < 0.5).tolist() for name in FLAGS}
    inputs |= {name: rng.integers(2**62, size=3).tolist() for name in IDS}
    inputs |= {name: [f"word{n}" for n in rng.integers(WORDS + 50, size=3)] for name in CATEGORIES + TEXTS}
    loaded = tf.saved_model.load(str(path))
    outputs = loaded.signatures["serving_default"](**{name: tf.constant(x) for name, x in inputs.items()})
    return json.dumps({"inputs": inputs, "outputs": {name: y.numpy().tolist() for name, y in sorted(outputs.items())}})


def loops(path: Path) -> None:
    """Runs that fail, cannot be stopped or change the model."""
    m = tf.Module()
    m.calls = tf.Variable(0, dtype=tf.int64)
    zero = tf.constant(0, tf.int64)

    def count(n: tf.Tensor) -> Outputs:
        return {"y": tf.while_loop(lambda i: i < n, lambda i: [i + 1], [zero])[0]}

    @tf.function(jit_compile=True)
    def compiled(n: tf.Tensor) -> Outputs:
        i, x = tf.while_loop(lambda i, _: i < n, lambda i, x: [i + 1, tf.sin(x) + 1], [zero, 0.0])
        return {"y": i, "x": x}

    def failing(n: tf.Tensor) -> Outputs:
        def step(i: tf.Tensor) -> list[tf.Tensor]:
            with tf.control_dependencies([tf.Assert(i < n, ["the loop went too far"])]):
                return [i + 1]

        return {"y": tf.while_loop(lambda i: i < 100, step, [zero])[0]}

    def endless_on_zero(n: tf.Tensor) -> Outputs:
        return {"y": tf.while_loop(lambda i: i < 100, lambda i: [i + n], [zero])[0]}

    n: dict[str, tuple] = {"n": ([], tf.int64)}
    save(
        path,
        m,
        count=(count, n),
        compiled=(lambda n: compiled(n), n),
        failing=(failing, n),
        endless_on_zero=(endless_on_zero, n),
        tick=(lambda: {"y": m.calls.assign_add(1)}, {}),
        double=(lambda n: {"y": 2 * n}, n),
    )


def keras_in_module(path: Path) -> None:
    """tf.Module does not track a Keras 3 model, so its weights are not saved."""
    m = tf.Module()
    m.model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    save(path, m, serving_default=(lambda x: {"y": m.model(x)}, {"x": ([None, 2], tf.float32)}))


def saved_table(path: Path) -> None:
    """Has no variable, yet keeps its state in the variables folder."""
    m = tf.Module()
    m.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    m.table.insert(tf.constant(1, tf.int64), tf.constant(7, tf.int64))
    save(path, m, serving_default=(lambda x: {"y": m.table.lookup(x)}, {"x": ([], tf.int64)}))


def main() -> None:
    keras.utils.set_random_seed(1)
    for make in (ranking, loops, keras_in_module, saved_table):
        shutil.rmtree(MODELS / make.__name__, ignore_errors=True)
        make(MODELS / make.__name__)
    out = ROOT / "examples" / "server" / "testdata" / "ranking.json"
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(ranking_case(MODELS / "ranking") + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
