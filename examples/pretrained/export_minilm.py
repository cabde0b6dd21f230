"""Exports all-MiniLM-L6-v2, with its pooling and its tokenizer. Usage: export_minilm.py FOLDER"""

import sys

import hub
import tensorflow as tf
import transformers
from tokenizers import Regex, Tokenizer, normalizers

NAME = "sentence-transformers/all-MiniLM-L6-v2"
folder = sys.argv[1]
model = hub.load(transformers.TFBertModel, NAME)


def embed(input_ids: tf.Tensor, attention_mask: tf.Tensor) -> dict[str, tf.Tensor]:
    tokens = model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
    # The sum has the direction of the mean, which is all that normalising keeps.
    total = tf.reduce_sum(tokens * tf.cast(attention_mask, tf.float32)[:, :, None], axis=1)
    return {"embedding": tf.math.l2_normalize(total, axis=1)}


hub.save(model, folder, embed, tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None], tf.int32))

# The published file pads and cuts to 128 tokens, where sentence-transformers reads 256.
tokenizer = Tokenizer.from_pretrained(NAME)
tokenizer.no_padding()
tokenizer.enable_truncation(256)
# BERT drops invisible characters, such as a byte order mark, and takes a line separator for a
# space. The Go tokenizer needs both spelled out.
rules = normalizers.Replace(Regex(r"[\p{Cf}\p{Co}]"), ""), normalizers.Replace(Regex(r"[\p{Zl}\p{Zp}]"), " ")
tokenizer.normalizer = normalizers.Sequence([*rules, tokenizer.normalizer])
tokenizer.save(f"{folder}/tokenizer.json")
