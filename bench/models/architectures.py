"""Keras models for the catalog's entries, with untrained weights."""

from typing import Any

import keras
import numpy as np
from keras import layers

from bench.models.catalog import VOCABULARY, Model
from bench.models.varied import NETWORKS


def transformer(shape: tuple[int, ...]) -> keras.Model:
    """A BERT-style encoder."""
    depth, width, heads = 6, 384, 12
    tokens = keras.Input(shape, dtype="int32")
    positions = np.random.default_rng(0).normal(0, 0.02, (1, *shape, width)).astype(np.float32)
    x = layers.LayerNormalization()(layers.Embedding(VOCABULARY, width)(tokens) + positions)
    for _ in range(depth):
        attended = layers.MultiHeadAttention(heads, width // heads)(x, x)
        x = layers.LayerNormalization()(x + attended)
        expanded = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(expanded))
    return keras.Model(tokens, x)


def unet(shape: tuple[int, ...]) -> keras.Model:
    def convolve_twice(x: Any, channels: int) -> Any:
        for _ in range(2):
            x = layers.Conv2D(channels, 3, padding="same")(x)
            x = layers.ReLU()(layers.BatchNormalization()(x))
        return x

    image = x = keras.Input(shape)
    skips = []
    for channels in (24, 48, 96):
        skips.append(convolve_twice(x, channels))
        x = layers.MaxPooling2D()(skips[-1])
    x = convolve_twice(x, 192)
    for skip in reversed(skips):
        channels = skip.shape[-1]
        x = layers.Conv2DTranspose(channels, 2, strides=2)(x)
        x = convolve_twice(layers.Concatenate()([x, skip]), channels)
    return keras.Model(image, layers.Conv2D(5, 1, activation="softmax")(x))


def create(model: Model) -> keras.Model:
    own = {"transformer": transformer, "unet": unet}
    if model.architecture in own:
        return own[model.architecture](model.shape)
    if model.architecture in NETWORKS:
        given = keras.Input(model.shape)
        return keras.Model(given, NETWORKS[model.architecture](given))
    application = getattr(keras.applications, model.architecture)
    return application(weights=None, input_shape=model.shape, include_top=model.include_top)
