"""Gives an untrained model the activation ranges of a trained one.

With Keras's initial weights activations vanish, every input gives the same output, and a wrong
kernel would pass the comparison. So one pass over sample inputs sets each layer from the
activations that reach it.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

import keras
import numpy as np
from keras import layers

from bench.models.catalog import VOCABULARY, Model
from bench.tensors import Array

Call = Callable[..., Any]
LINEAR_LAYERS = (
    layers.Conv1D,
    layers.Conv2D,
    layers.Conv3D,
    layers.Conv2DTranspose,
    layers.DepthwiseConv2D,
    layers.SeparableConv2D,
    layers.Dense,
    layers.EinsumDense,
)


def sample_inputs(model: Model, count: int, rng: np.random.Generator) -> Array:
    """Token ids, noise, or images with detail at every scale, as photographs have."""
    if model.architecture == "transformer":
        return rng.integers(VOCABULARY, size=(count, *model.shape), dtype=np.int32)
    if len(model.shape) != 3:
        return rng.normal(size=(count, *model.shape)).astype(np.float32)
    height, width, channels = model.shape
    images = np.zeros((count, *model.shape), np.float32)
    for cells in (2, 4, 8, 16, 32, 64, 128):
        noise = rng.normal(size=(count, cells, cells, channels)).astype(np.float32)
        strength = rng.uniform(0.15, 0.45, (count, 1, 1, 1))
        images += strength * np.asarray(keras.ops.image.resize(noise, (height, width)))
    low, high = model.pixel_range
    return np.asarray(low + (high - low) * (np.tanh(images) + 1) / 2, np.float32)


def randomize_offsets(network: keras.Model, rng: np.random.Generator) -> None:
    """Moves biases and scales off 0 and 1, so that dropping one changes the output."""
    for weight in network.weights:
        if weight.name == "bias" or (weight.name == "beta" and "layer_norm" in weight.path):
            weight.assign(rng.normal(0, 0.1, weight.shape))
        elif weight.name == "beta":
            # Centred on zero, a deep untrained network is chaotic: it would amplify rounding
            # errors far more than a trained one does.
            weight.assign(rng.normal(0.5, 0.25, weight.shape))
        elif weight.name == "gamma":
            weight.assign(rng.uniform(0.6, 1.2, weight.shape))
        elif "layer_scale" in weight.path:
            weight.assign(rng.uniform(0.2, 0.6, weight.shape))


def scaling_kernel(call: Call) -> Call:
    """Wraps a linear layer so that it scales its kernel to give outputs of unit variance."""

    def scale_then_call(layer: Any, inputs: Any, **options: Any) -> Any:
        with mock.patch.object(layer, "activation", keras.activations.linear):
            spread = np.std(np.asarray(call(layer, inputs, **options)))
        kernel = next(weight for weight in layer.weights if weight.name.endswith("kernel"))
        # At full strength, untrained attention soon makes all tokens alike.
        strength = 0.3 if layer.name == "attention_output" else 1.0
        kernel.assign(kernel / (spread / strength))
        return call(layer, inputs, **options)

    return scale_then_call


def measuring_statistics(call: Call, rng: np.random.Generator) -> Call:
    """Wraps batch normalization so that it takes its statistics, roughly, from its input."""

    def measure_then_call(layer: Any, inputs: Any, **options: Any) -> Any:
        values = np.asarray(inputs).reshape(-1, inputs.shape[-1])
        variance = values.var(axis=0)
        variance += 0.1 * variance.mean()  # A nearly constant channel must not be blown up.
        drift = rng.normal(0, 0.1, variance.shape) * np.sqrt(variance)
        layer.moving_mean.assign(values.mean(axis=0) + drift)
        layer.moving_variance.assign(variance * rng.uniform(0.8, 1.25, variance.shape))
        return call(layer, inputs, **options)

    return measure_then_call


def calibrate(network: keras.Model, samples: Array, rng: np.random.Generator) -> None:
    randomize_offsets(network, rng)
    calls = {kind: scaling_kernel(kind.call) for kind in LINEAR_LAYERS}
    calls[layers.BatchNormalization] = measuring_statistics(layers.BatchNormalization.call, rng)
    with ExitStack() as patches:
        for kind, call in calls.items():
            patches.enter_context(mock.patch.object(kind, "call", call))
        network(samples, training=False)
