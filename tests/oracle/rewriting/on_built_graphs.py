"""Applies each transform to a graph that TensorFlow 2 builds, and has it run the result.

python -m tests.oracle.rewriting.on_built_graphs build/graphfuse
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

from bench.case import relative_error
from tests.oracle.rewriting import judge

tf.disable_eager_execution()
tf.disable_control_flow_v2()
random = np.random.default_rng(0)
FEEDS = {"x": random.normal(size=(1, 9, 10, 3)).astype("f4")}


def weights(*shape):
    return tf.identity(tf.constant(random.uniform(0.5, 1.5, shape).astype("f4")))


def conv(x):
    return tf.nn.conv2d(x, weights(3, 3, 3, 3), 1, "VALID")


def norm(x, **options):
    channels = x.shape[1 if options else -1]
    vectors = [weights(channels) for _ in range(4)]
    return tf.nn.fused_batch_norm(x, *vectors, is_training=False, **options)[0]


def atrous(x, padding):
    return tf.nn.atrous_conv2d(x, weights(3, 2, 3, 3), 3, padding)


def mirror(x):
    return tf.pad(x, [[0, 0], [1, 2], [2, 0], [0, 0]], "REFLECT")


def resize(x):
    return tf.image.resize_bilinear(x, (13, 7), align_corners=True)


def loop(x):
    return tf.map_fn(lambda row: tf.cond(tf.reduce_sum(row) > 0, lambda: row * 2, lambda: -row), x)


def learning_phase(x):
    training = tf.placeholder_with_default(False, [])
    return tf.cond(training, lambda: tf.nn.dropout(x, rate=0.5), lambda: norm(conv(x)))


def checked(x):
    with tf.control_dependencies([tf.Assert(tf.reduce_max(x) < 99, [x])]):
        return tf.check_numerics(x, "x") + 1


def row_numbers(x):
    return tf.cast(tf.abs(x) * 9, tf.int32) % 4


COLUMN = np.array([[0.5], [0], [-2], [0]], "f4")

# The transforms, the graph, and an op that must be gone (or, after a plus, must be there).
CHECKS = [
    ("fold_old_batch_norms", lambda x: norm(atrous(x, "SAME")), "FusedBatchNormV3"),
    (
        "fold_old_batch_norms",
        lambda x: norm(tf.transpose(conv(x), [0, 3, 1, 2]), data_format="NCHW"),
        "FusedBatchNormV3",
    ),
    ("fold_constants fold_old_batch_norms", learning_phase, "FusedBatchNormV3"),
    ("fold_constants", lambda x: tf.reshape(x, [tf.shape(x)[0], 270]), "Shape"),
    ("flatten_atrous_conv", lambda x: atrous(x, "SAME"), "SpaceToBatchND"),
    ("flatten_atrous_conv", lambda x: atrous(x, "VALID"), "SpaceToBatchND"),
    (
        "flatten_atrous_conv",
        lambda x: tf.nn.depthwise_conv2d(x, weights(3, 3, 3, 2), [1] * 4, "SAME", rate=[2, 3]),
        "SpaceToBatchND",
    ),
    ("fuse_pad_and_conv", lambda x: conv(mirror(x)), "Conv2D"),
    ("fuse_resize_and_conv", lambda x: conv(resize(x)), "Conv2D"),
    ("fuse_resize_pad_and_conv", lambda x: conv(mirror(resize(x))), "MirrorPad"),
    ("backport_concatv2", lambda x: tf.concat([x, -x], tf.constant(-1, tf.int64)), "ConcatV2"),
    ("backport_tensor_array_v3", loop, "TensorArrayV3"),
    ("remove_control_dependencies", loop, "+Enter"),
    ("remove_nodes(op=Identity) merge_duplicate_nodes obfuscate_names", loop, "+Enter"),
    ("insert_logging(first_n=0)", loop, "+Print"),
    ("add_default_attributes remove_device sort_by_execution_order", loop, "+Enter"),
    ("sparsify_gather", lambda x: tf.gather(COLUMN, row_numbers(x)), "GatherV2"),
    ("debug_stripper dependency pruning", checked, "Assert"),
    ("remap", lambda x: conv(tf.pad(x, [[0, 0], [0, 1], [2, 3], [0, 0]])), "Pad"),
    ("remap", lambda x: tf.maximum(x, x * 0.25), "Maximum"),
]


def build(function):
    with tf.Graph().as_default() as graph:
        tf.identity(function(tf.placeholder(tf.float32, (None, 9, 10, 3), "x")), "y")
    return graph


def transform(binary, folder, graph, transforms):
    (folder / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    files = [f"--in_graph={folder}/in.pb", f"--out_graph={folder}/out.pb"]
    names = ["--inputs=x", "--outputs=y", f"--transforms={transforms}"]
    if transforms.startswith("fuse_"):
        names.append("--input_shape=x=1,9,10,3")
    subprocess.run([binary, "transform", *files, *names], check=True)
    return (folder / "out.pb").read_bytes()


def passes(result, expected, op):
    ops = {node.op for node in judge.parse(result).node}
    got = judge.run(result, FEEDS, ["y"], runs=2)["y"]
    return (op.lstrip("+") in ops) == op.startswith("+") and relative_error(got, expected) < 1e-5


def sparsifies_a_checkpoint(binary, folder):
    def lookup(x):
        column = tf.get_variable("column", initializer=COLUMN, use_resource=False)
        return tf.gather(column, row_numbers(x))

    with build(lookup).as_default() as graph, tf.Session() as session:
        session.run(tf.global_variables_initializer())
        prefix = tf.train.Saver().save(session, str(folder / "weights"))
        expected = session.run("y:0", {"x:0": FEEDS["x"]})
    result = transform(binary, folder, graph, f'sparsify_gather(input_checkpoint="{prefix}")')
    return passes(result, expected, "GatherV2")


def main(binary):
    failures = []
    with tempfile.TemporaryDirectory() as name:
        for transforms, function, op in CHECKS:
            graph = build(function)
            expected = judge.run(graph.as_graph_def().SerializeToString(), FEEDS, ["y"])["y"]
            try:
                if not passes(transform(binary, Path(name), graph, transforms), expected, op):
                    failures.append(f"{transforms} ({op})")
            except (tf.errors.OpError, ValueError, subprocess.CalledProcessError) as error:
                failures.append(f"{transforms}: {str(error)[:300]}")
        if not sparsifies_a_checkpoint(binary, Path(name)):
            failures.append("sparsify_gather with a checkpoint")
    for failure in failures:
        print("FAIL", failure)
    print(f"{len(CHECKS) + 1 - len(failures)} passed, {len(failures)} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
