"""Builds one model of the catalog. Keras numbers its layers, so each needs a fresh process."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from bench.case import Case, relative_error
from bench.models import architectures, calibration, freezing, trained_transformers
from bench.models.catalog import Model
from bench.tensors import Array

SEED = 1
TOLERANCE = 1e-3
SAMPLES = 3


def export_untrained(
    model: Model, samples: int, rng: np.random.Generator
) -> tuple[tf.compat.v1.GraphDef, Array, Array]:
    network = architectures.create(model)
    calibration.calibrate(network, calibration.sample_inputs(model, 4, rng), rng)
    inputs = calibration.sample_inputs(model, samples, rng)
    outputs = np.asarray(network(inputs, training=False))
    graph = freezing.freeze_like_tf1(network) if model.tf1_style else freezing.freeze(network)
    return graph, inputs, outputs


def build(model: Model, folder: Path) -> None:
    keras.utils.set_random_seed(SEED)
    export = trained_transformers.export if model.repository else export_untrained
    graph, inputs, outputs = export(model, SAMPLES, np.random.default_rng(SEED))
    if not 20 * TOLERANCE < relative_error(outputs[1], outputs[0]) < np.inf:
        raise RuntimeError(f"the output of {model.name} hardly depends on its input")

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.pb").write_bytes(graph.SerializeToString(deterministic=True))
    np.save(folder / "input.npy", inputs[:1])
    np.save(folder / "expected.npy", outputs[:1])
    np.save(folder / "input_batch.npy", inputs)
    np.save(folder / "expected_batch.npy", outputs)
    # Last, since case.json marks the folder as complete.
    first_input, first_output = {freezing.INPUT: inputs[:1]}, {freezing.OUTPUT: outputs[:1]}
    Case(model.name, folder / "model.pb", first_input, first_output, TOLERANCE).save()
