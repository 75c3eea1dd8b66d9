"""Trained transformers from Hugging Face (all Apache-2.0), with open batch sizes and lengths.

A text model takes token ids, and masks out those that are zero, its padding.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import transformers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from bench.models import freezing
from bench.models.catalog import Model
from bench.tensors import Array

SENTENCES = (
    "The film is warm and funny, and its young cast is a delight from start to finish. ",
    "The soup was cold, the bread was stale, and nobody came to take our order. ",
    "The train leaves at nine and stops twice before it reaches the coast. ",
)
TOKEN_IDS = tf.TensorSpec((None, None), tf.int32, name=freezing.INPUT)

Network = tuple[Callable[[Any], Any], tf.TensorSpec]


def mean_embedding(repository: str) -> Network:
    encoder = transformers.TFAutoModel.from_pretrained(repository)

    def embed(ids: Any) -> Any:
        mask = tf.cast(ids != 0, tf.int32)
        states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        weights = tf.cast(mask, tf.float32)[..., None]
        return tf.reduce_sum(states * weights, 1) / tf.maximum(tf.reduce_sum(weights, 1), 1e-9)

    return embed, TOKEN_IDS


def text_classifier(repository: str) -> Network:
    network = transformers.TFAutoModelForSequenceClassification.from_pretrained(repository)

    def classify(ids: Any) -> Any:
        return network(input_ids=ids, attention_mask=tf.cast(ids != 0, tf.int32)).logits

    return classify, TOKEN_IDS


def image_classifier(repository: str) -> Network:
    network = transformers.TFAutoModelForImageClassification.from_pretrained(repository)
    side = network.config.image_size
    images = tf.TensorSpec((None, 3, side, side), tf.float32, name=freezing.INPUT)
    return lambda pixels: network(pixel_values=pixels).logits, images


HEADS = {head.__name__: head for head in (mean_embedding, text_classifier, image_classifier)}


def token_ids(model: Model, count: int) -> Array:
    """Sentences said over and over. The first text is full, and each later one is shorter."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.repository)
    (length,) = model.shape
    ids = np.zeros((count, length), np.int32)
    for row in range(count):
        text = SENTENCES[row % len(SENTENCES)] * length
        tokens = tokenizer.encode(text, truncation=True, max_length=length // (row + 1))
        ids[row, : len(tokens)] = tokens
    return ids


def export(
    model: Model, samples: int, rng: np.random.Generator
) -> tuple[tf.compat.v1.GraphDef, Array, Array]:
    """The frozen graph, sample inputs, and the outputs that the library gives for them."""
    network, spec = HEADS[model.architecture](model.repository)
    if spec is TOKEN_IDS:
        inputs = token_ids(model, samples)
    else:
        inputs = rng.uniform(*model.pixel_range, (samples, *model.shape)).astype(np.float32)
    function = tf.function(network).get_concrete_function(spec)
    graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
    return graph, inputs, np.asarray(network(tf.constant(inputs)))
