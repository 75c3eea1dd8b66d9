"""Optimizes graphs with While, If and Case, and has TensorFlow 2 run the results.

python -m tests.oracle.rewriting.on_control_flow build/graphfuse
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from bench.case import relative_error
from tests.oracle.rewriting import judge

random = np.random.default_rng(0)
SHAPE = (2, 5, 4)
WEIGHTS = random.normal(size=(4, 4)).astype("f4")


@tf.function
def layer(x):
    rows = tf.matmul(tf.reshape(x, [-1, 4]), tf.identity(WEIGHTS)) * (tf.constant(0.25) * 2.0)
    return tf.reshape(tf.maximum(tf.negative(-rows) * 1.0 + 0.5, 0.0), tf.shape(x))


def loop(x):
    return tf.while_loop(
        lambda i, _: i < tf.constant(1) + 2, lambda i, y: (i + 1, layer(y)), (0, x)
    )[1]


def branch(x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: layer(x), lambda: tf.pow(layer(-x), 2.0))


def case(x):
    index = tf.cast(tf.argmax(tf.reshape(x, [-1])[:3]), tf.int32)
    return tf.switch_case(index, [lambda: layer(x), lambda: branch(x), lambda: loop(x)])


def checked(x):
    def turn(total, row):
        tf.debugging.assert_less(tf.reduce_max(row), 100.0)
        return total + branch(row)

    return tf.scan(turn, x)


def batch_mean(x):
    return tf.reduce_sum(loop(x), 0) / tf.cast(tf.shape(x)[0], tf.float32)


def recurrent(cell):
    model = tf.keras.Sequential(
        [
            tf.keras.Input(SHAPE[1:]),
            tf.keras.layers.Masking(),
            tf.keras.layers.Bidirectional(cell(3, return_sequences=True)),
        ]
    )
    return lambda x: model(x)


def freeze(function):
    spec = tf.TensorSpec((None, *SHAPE[1:]), name="x")
    concrete = tf.function(function).get_concrete_function(spec)
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    return frozen.graph.as_graph_def().SerializeToString()


def optimize(binary, folder, graph, *flags):
    (folder / "in.pb").write_bytes(graph)
    command = [binary, "optimize", folder / "in.pb", "--outputs=Identity", "-o", folder / "out.pb"]
    subprocess.run([*command, *flags], check=True, capture_output=True)
    return (folder / "out.pb").read_bytes()


def nodes_in_functions(graph):
    return sum(len(function.node_def) for function in judge.parse(graph).library.function)


def run(graph, x):
    return judge.run(graph, {"x": x}, ["Identity"])["Identity"]


def problems_of(binary, folder, function):
    graph = freeze(function)
    for flags in ([], ["--input_shape=x=" + ",".join(map(str, SHAPE))]):
        result = optimize(binary, folder, graph, *flags)
        if nodes_in_functions(result) >= nodes_in_functions(graph):
            yield "the functions are no smaller"
        for _ in range(4):
            x = random.normal(size=SHAPE).astype("f4")
            if not relative_error(run(result, x), run(graph, x)) < 1e-5:
                yield "TensorFlow computes other values"
        x = np.concatenate([x, x])
        try:
            if not relative_error(run(result, x), run(graph, x)) < 1e-5:
                yield "TensorFlow computes other values for a larger batch"
        except ValueError:
            if not flags:
                yield "TensorFlow refuses a larger batch, though none was baked in"
    print(f"{nodes_in_functions(graph)} nodes in functions become {nodes_in_functions(result)}")


def main(binary):
    functions = [loop, branch, case, checked, batch_mean, lambda x: tf.map_fn(case, x)]
    functions += [recurrent(tf.keras.layers.LSTM), recurrent(tf.keras.layers.GRU)]
    failed = 0
    with tempfile.TemporaryDirectory() as name:
        for number, function in enumerate(functions):
            problems = set(problems_of(binary, Path(name), function))
            failed += bool(problems)
            for problem in problems:
                print(f"FAIL {number} ({function.__name__}): {problem}")
    print(f"{len(functions) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
