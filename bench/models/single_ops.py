"""Graphs of one op each, a few for every family, on tensors of about side x side elements."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

from bench.case import Case
from bench.models.feeds import Feeds
from bench.models.op_variants import VARIANTS

ops = tf.raw_ops


def lstm(x: Feeds) -> Any:
    units = x.side // 4
    state, peephole = x.weights(4, units), x.weights(units)
    return ops.BlockLSTM(
        seq_len_max=16,
        x=x.floats(16, 4, units),
        **dict.fromkeys(("cs_prev", "h_prev"), state),
        **dict.fromkeys(("wci", "wcf", "wco"), peephole),
        w=x.weights(2 * units, 4 * units),
        b=x.weights(4 * units),
    ).h


def suppression(x: Feeds) -> Any:
    return tf.image.non_max_suppression(x.floats(4 * x.side, 4), x.floats(4 * x.side), 100)


GRAPHS: dict[str, Callable[[Feeds], Any]] = {
    "add": lambda x: x.floats() + x.floats(),
    "add_int8": lambda x: x.integers(dtype="int8") + x.integers(dtype="int8"),
    "add_half": lambda x: x.floats(dtype="float16") + x.floats(dtype="float16"),
    "multiply_broadcast": lambda x: x.image(3) * x.floats(3),
    "floor_divide_int32": lambda x: x.integers() // x.integers(),
    "power": lambda x: x.floats() ** x.floats(),
    "tanh": lambda x: tf.tanh(x.floats()),
    "log": lambda x: tf.math.log(x.floats()),
    "less": lambda x: x.floats() < x.floats(),
    "select": lambda x: tf.where(x.mask(), x.floats(), 0.0),
    "cast": lambda x: tf.cast(x.integers(dtype="uint8"), tf.float32),
    "sum_rows": lambda x: tf.reduce_sum(x.floats(), 1),
    "sum_short_rows": lambda x: tf.reduce_sum(x.image(32), 3),
    "max_columns": lambda x: tf.reduce_max(x.floats(), 0),
    "arg_max": lambda x: tf.argmax(x.floats(), 1),
    "cumulative_sum": lambda x: tf.cumsum(x.floats(), 1),
    "softmax": lambda x: tf.nn.softmax(x.floats()),
    "log_softmax": lambda x: tf.nn.log_softmax(x.floats()),
    "top_k": lambda x: tf.nn.top_k(x.floats(), 5).values,
    "segment_sum": lambda x: tf.math.unsorted_segment_sum(x.floats(), x.integers(x.side), 100),
    "bincount": lambda x: ops.Bincount(arr=x.integers(), size=100, weights=x.weights(0)),
    "matmul": lambda x: x.floats(64, x.side) @ x.floats(),
    "matmul_double": lambda x: x.floats(64, x.side, dtype="float64") @ x.floats(dtype="float64"),
    "einsum": lambda x: tf.einsum("bik,bjk->bij", *[x.floats(8, x.side // 8, 64)] * 2),
    "lstm": lstm,
    "random_uniform": lambda x: tf.random.stateless_uniform([x.side] * 2, x.integers(2)),
    "fourier": lambda x: tf.abs(tf.signal.rfft(x.floats())),
    "spectrogram": lambda x: ops.AudioSpectrogram(
        input=x.floats(16 * x.side, 1), window_size=480, stride=160
    ),
    "transpose": lambda x: tf.transpose(x.floats()),
    "concatenate": lambda x: tf.concat([x.image(), x.image()], 3),
    "strided_slice": lambda x: x.floats()[1:, ::2],
    "pad": lambda x: tf.pad(x.floats(), [[2, 2], [3, 3]], "REFLECT"),
    "tile": lambda x: tf.tile(x.image(), [1, 2, 2, 1]),
    "gather": lambda x: tf.gather(x.floats(), x.integers(x.side)),
    "scatter": lambda x: tf.scatter_nd(x.integers(x.side, 1), x.floats(), [x.side] * 2),
    "one_hot": lambda x: tf.one_hot(x.integers(x.side), x.side),
    "where": lambda x: tf.where(x.mask()),
    "unique": lambda x: tf.unique(x.integers(x.side**2)).idx,
    "depth_to_space": lambda x: tf.nn.depth_to_space(x.image(), 2),
    "convolution": lambda x: tf.nn.conv2d(x.image(), x.weights(3, 3, 16, 16), 1, "SAME"),
    "convolution_3d": lambda x: tf.nn.conv3d(
        x.floats(1, 8, x.side // 16, x.side // 16, 8), x.weights(3, 3, 3, 8, 16), [1] * 5, "SAME"
    ),
    "max_pool": lambda x: tf.nn.max_pool2d(x.image(), 3, 2, "SAME"),
    "response_norm": lambda x: tf.nn.local_response_normalization(x.image()),
    "resize_bilinear": lambda x: tf.image.resize(x.image(3), [x.side // 2] * 2),
    "suppression": suppression,
    "fake_quantize": lambda x: tf.quantization.fake_quant_with_min_max_args(x.floats(), 0, 1),
    "quantize_dequantize": lambda x: tf.quantization.quantize_and_dequantize_v2(x.floats(), 0, 1),
    "space_to_batch": lambda x: tf.space_to_batch(x.image(), [2, 2], [[0, 0], [0, 0]]),
    "concatenate_int32": lambda x: tf.concat([x.integers(), x.integers()], 1),
    "stack": lambda x: tf.stack([x.floats(), x.floats()], 2),
    "reverse": lambda x: tf.reverse(x.image(3), [3]),
    "channels_first": lambda x: tf.transpose(x.image(3), [0, 3, 1, 2]),
    "band_part": lambda x: tf.linalg.band_part(x.floats(), -1, 0),
    "gather_nd": lambda x: tf.gather_nd(x.floats(), x.integers(x.side**2 // 4, 2)),
    "partition": lambda x: tf.dynamic_partition(x.floats(), x.integers() % 2, 2)[0],
    "sort": lambda x: tf.sort(x.floats()),
    "moments": lambda x: tf.nn.moments(x.image(), [1, 2])[1],
    "matmul_transposed": lambda x: tf.matmul(x.floats(x.side, 64), x.floats(), transpose_a=True),
    "batch_norm": lambda x: tf.compat.v1.nn.fused_batch_norm(x.image(), *[x.weights(16)] * 2)[0],
    "average_pool": lambda x: tf.nn.avg_pool2d(x.image(), 2, 2, "VALID"),
    "patches": lambda x: tf.image.extract_patches(
        x.image(3), [1, 4, 4, 1], [1, 4, 4, 1], [1] * 4, "VALID"
    ),
    "resize_features": lambda x: tf.image.resize(x.image(64), [x.side // 3] * 2),
    "resize_nearest": lambda x: tf.image.resize(x.image(), [x.side // 2] * 2, "nearest"),
    "resize_bicubic": lambda x: tf.image.resize(x.image(3), [x.side // 2] * 2, "bicubic"),
    "crop_and_resize": lambda x: tf.image.crop_and_resize(
        x.image(3), x.floats(64, 4), [0] * 64, [x.side // 16] * 2
    ),
    "adjust_hue": lambda x: tf.image.adjust_hue(x.image(3), 0.1),
    "hash_strings": lambda x: tf.strings.to_hash_bucket_fast(
        tf.as_string(x.integers(16 * x.side)), 1000
    ),
    "while_loop": lambda x: tf.scan(lambda sum, row: tf.tanh(sum + row), x.floats()),
}
ALL_GRAPHS = GRAPHS | VARIANTS


def build(name: str, side: int, folder: Path) -> Case:
    feeds = Feeds(side)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        result = tf.identity(ALL_GRAPHS[name](feeds), "y")
        expected = session.run(result, {f"{key}:0": value for key, value in feeds.values.items()})
    path = folder / f"{name}_{side}.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    return Case(name, path, feeds.values, {"y": expected}, 1e-3)


def build_all(wanted: list[str] | None, side: int, folder: Path) -> list[Case]:
    return [build(name, side, folder) for name in ALL_GRAPHS if not wanted or name in wanted]
