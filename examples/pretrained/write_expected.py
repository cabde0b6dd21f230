"""Notes what transformers itself answers, for the Go tests tagged `pretrained`. It reads nothing that was exported.

Usage: write_expected.py MODELS PHOTOS

Each model's folder under MODELS gets an expected.json. PHOTOS is a folder of JPEGs and PNGs.
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

import hub
import numpy as np
import tensorflow as tf
import transformers
from transformers.image_utils import load_image

TEXTS = [
    "A cat sits outside.",
    "",
    "It's John's, they're I'd WE'LL",
    "a  b   c\n\nd\te ",
    "\ufeffA byte order mark\r\nand Windows line ends\r\n",
    "Café déjà vu, naïve Ångström, Cafe\u0301, İstanbul, Straße",
    "zero\u200bwidth\u00a0no-break\u00adsoft\u2028next",
    "$5.99 + 10% = 1,234.56 <b>^_^</b> “quoted” — dash…",
    "你好,世界。日本語のテキスト 한국어 Привет مرحبا नमस्ते",
    "I ❤️ Go 🎉",
    "a [SEP] b<|endoftext|>c",
    "x" * 150,
    "The quick brown fox jumps over the lazy dog. " * 40,
]


def tokens(tokenizer: Any, **options: Any) -> list[dict[str, Any]]:
    """Covers the texts above, the manual's paragraphs, and random mixes of awkward characters."""
    pages = sorted((Path(__file__).parents[2] / "docs").glob("*.md"))
    paragraphs = [paragraph for page in pages for paragraph in page.read_text().split("\n\n")]
    pieces = [*"abst' \n\t\v.,!10é日あΣ😀\u00a0\u200d\u2028\u3000\ufe0f", "\r\n", "ll", " the"]
    rng = random.Random(0)
    mixes = ["".join(rng.choices(pieces, k=rng.randint(1, 12))) for _ in range(3000)]
    return [{"text": text, "ids": tokenizer(text, **options).input_ids} for text in TEXTS + paragraphs + mixes]


def minilm() -> dict[str, Any]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model, tokenizer = hub.load(transformers.TFBertModel, name), transformers.AutoTokenizer.from_pretrained(name)
    options = {"truncation": True, "max_length": 256}
    vectors = []
    for text in TEXTS:
        mean = model(tokenizer(text, return_tensors="np", **options).data).last_hidden_state[0].numpy().mean(axis=0)
        vectors.append((mean / np.linalg.norm(mean)).tolist())
    return {"tokens": tokens(tokenizer, **options), "texts": TEXTS, "embeddings": vectors}


def resnet50(photos: Path) -> dict[str, Any]:
    name = "microsoft/resnet-50"
    model = hub.load(transformers.TFResNetForImageClassification, name)
    processor = transformers.ConvNextImageProcessor.from_pretrained(name)
    guesses = {}
    for path in sorted(photos.resolve().iterdir()):
        pixels = processor(load_image(str(path)), return_tensors="np").pixel_values
        chances = tf.nn.softmax(model(pixels).logits)[0].numpy()
        best = np.argsort(-chances)[:5]
        guesses[str(path)] = [{"label": model.config.id2label[i], "probability": float(chances[i])} for i in best]
    return guesses


def distilgpt2() -> dict[str, Any]:
    name = "distilbert/distilgpt2"
    model = hub.load(transformers.TFGPT2LMHeadModel, name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    runs = []
    for prompt, top, seed in [("The best thing about Go is", 1, 0), ("", 40, 1), (TEXTS[3], 40, 2), (TEXTS[8], 5, 3)]:
        ids = tokenizer(prompt).input_ids or [tokenizer.eos_token_id]
        added: list[int] = []
        # With no cache: each step reads the whole text again.
        for i in range(30):
            scores, best = tf.math.top_k(model(tf.constant([ids + added])).logits[:, -1], top)
            drawn = int(best[0, tf.random.stateless_categorical(scores, 1, [seed, i])[0, 0]])
            if drawn == tokenizer.eos_token_id:
                break
            added.append(drawn)
        text = tokenizer.decode(added, clean_up_tokenization_spaces=False)
        runs.append({"prompt": prompt, "settings": {"tokens": 30, "top": top, "seed": seed}, "text": text})
    return {"tokens": tokens(tokenizer), "runs": runs}


if __name__ == "__main__":
    models, photos = map(Path, sys.argv[1:])
    for folder, expected in {"minilm": minilm(), "resnet-50": resnet50(photos), "distilgpt2": distilgpt2()}.items():
        (models / folder / "expected.json").write_text(json.dumps(expected))
