"""Exports one step of distilgpt2, with its tokenizer. Usage: export_distilgpt2.py FOLDER"""

import sys

import hub
import tensorflow as tf
import transformers
from tokenizers import Regex, Tokenizer, pre_tokenizers

NAME = "distilbert/distilgpt2"
folder = sys.argv[1]
model = hub.load(transformers.TFGPT2LMHeadModel, NAME)


def step(ids: tf.Tensor, cache: tf.Tensor) -> dict[str, tf.Tensor]:
    out = model.transformer(input_ids=ids, past_key_values=tf.unstack(cache), use_cache=True)
    # Only the last position's scores are needed, however long the prompt.
    logits = tf.matmul(out.last_hidden_state[:, -1], model.transformer.wte.embeddings, transpose_b=True)
    return {"logits": logits, "cache": tf.stack(out.past_key_values)}


# The cache is [layers, keys and values, rows, heads, tokens so far, size of a head].
hub.save(model, folder, step, tf.TensorSpec([1, None], tf.int32), tf.TensorSpec([6, 2, 1, 12, None, 64]))

# The published file leaves GPT-2's way of splitting words implied, and the Go tokenizer needs it
# spelled out. It takes two patterns, because Go's regular expressions cannot look ahead.
SPACE = r"\s\v\x{85}\p{Z}"
patterns = rf"[{SPACE}][^{SPACE}]+", rf"'(s|t|re|ve|m|ll|d)| ?\p{{L}}+| ?\p{{N}}+| ?[^{SPACE}\p{{L}}\p{{N}}]+"
tokenizer = Tokenizer.from_pretrained(NAME)
splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, tokenizer.pre_tokenizer])
tokenizer.save(f"{folder}/tokenizer.json")
