"""What TensorFlow 2 does in place of three verbs, from bytes. Import it in isolation only."""

import time

import tensorflow as tf
from tensorflow.python.grappler.tf_optimizer import OptimizeGraph

from bench.case import Case
from bench.tensors import with_port


def inspect(case: Case, content: bytes) -> tf.Graph:
    """Importing checks the graph and infers its shapes."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(content), name="")
    return graph


def execute(case: Case, content: bytes) -> None:
    feeds = {with_port(name): array for name, array in case.inputs.items()}
    with tf.compat.v1.Session(graph=inspect(case, content)) as session:
        session.run(list(map(with_port, case.outputs)), feeds)


def optimize(case: Case, content: bytes) -> None:
    """Grappler, with its default optimizers."""
    meta = tf.compat.v1.MetaGraphDef()
    meta.graph_def.ParseFromString(content)
    meta.collection_def["train_op"].node_list.value.extend(case.outputs)
    OptimizeGraph(tf.compat.v1.ConfigProto(), meta).SerializeToString()


def milliseconds(verb: str, case: Case) -> float:
    content = case.graph.read_bytes()
    start = time.perf_counter()
    {"inspect": inspect, "execute": execute, "optimize": optimize}[verb](case, content)
    return (time.perf_counter() - start) * 1e3
