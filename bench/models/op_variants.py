"""Single ops on the types, axes and shapes where a kernel that is usually fast may not be."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from bench.models.feeds import Feeds

ops = tf.raw_ops


def doubled_volume(x: Feeds, taps: int) -> Any:
    volume = x.volume()
    shape = [1, *(2 * size for size in volume.shape[1:4]), 8]
    return tf.nn.conv3d_transpose(volume, x.weights(taps, taps, taps, 8, 16), shape, 2)


VARIANTS: dict[str, Callable[[Feeds], Any]] = {
    "segment_sum_scalars": lambda x: tf.math.unsorted_segment_sum(
        x.floats(x.size), x.indices(1000, x.size), 1000
    ),
    "segment_mean": lambda x: tf.math.segment_mean(
        x.floats(x.size // 16, 16), x.sorted_ids(x.size // 16)
    ),
    "segment_max": lambda x: tf.math.unsorted_segment_max(
        x.floats(x.size // 8, 8), x.indices(16, x.size // 8), 16
    ),
    "sparse_segment_sum": lambda x: tf.sparse.segment_sum(
        x.floats(x.size // 32, 32),
        x.indices(x.size // 32, x.size // 32),
        x.sorted_ids(x.size // 32),
    ),
    "gather_scalars": lambda x: tf.gather(x.floats(x.size), x.indices(x.size, x.size)),
    "gather_columns": lambda x: tf.gather(x.floats(), x.indices(x.side, x.side), axis=1),
    "gather_batch": lambda x: tf.gather(x.floats(), x.indices(x.side, x.side, 64), batch_dims=1),
    "scatter_scalars": lambda x: tf.scatter_nd(
        x.indices(x.side, x.size // 4, 2), x.floats(x.size // 4), [x.side] * 2
    ),
    "scatter_update": lambda x: tf.tensor_scatter_nd_update(
        x.floats(), x.indices(x.side, x.size // 4, 2), tf.ones(x.size // 4)
    ),
    "stitch": lambda x: tf.dynamic_stitch(
        [x.feed(x.random.permutation(x.size).astype("int32"))], [x.floats(x.size)]
    ),
    "boolean_mask": lambda x: tf.boolean_mask(x.floats(), x.mask()),
    "unique_many": lambda x: tf.unique(x.indices(x.size, x.size, dtype="int64")).idx,
    "histogram": lambda x: tf.histogram_fixed_width(x.floats(), [0.0, 1.0], 100),
    "bucketize": lambda x: ops.Bucketize(input=x.floats(), boundaries=list(np.linspace(0, 1, 20))),
    "search_sorted": lambda x: tf.searchsorted(
        tf.constant(np.linspace(0, 1, 1000, dtype="f")), x.floats(x.size)
    ),
    "top_k_flat": lambda x: tf.nn.top_k(x.floats(x.size), 200).values,
    "sort_flat": lambda x: tf.sort(x.floats(x.size // 4)),
    "top_1": lambda x: tf.nn.top_k(x.floats(), 1).values,
    "in_top_k": lambda x: tf.math.in_top_k(x.indices(x.side, x.side), x.floats(), 5),
    "arg_max_channels": lambda x: tf.argmax(x.image(21), 3),
    "arg_max_columns": lambda x: tf.argmax(x.floats(), 0),
    "arg_max_flat": lambda x: tf.argmax(x.floats(x.size)),
    "sum_all": lambda x: tf.reduce_sum(x.floats()),
    "sum_columns": lambda x: tf.reduce_sum(x.floats(), 0),
    "sum_colours": lambda x: tf.reduce_sum(x.image(3), 3),
    "mean_colours": lambda x: tf.reduce_mean(x.image(3), [1, 2]),
    "max_rows": lambda x: tf.reduce_max(x.floats(), 1),
    "max_channels": lambda x: tf.reduce_max(x.image(), 3),
    "max_all": lambda x: tf.reduce_max(x.floats()),
    "all_rows": lambda x: tf.reduce_all(x.mask(), 1),
    "sum_int32": lambda x: tf.reduce_sum(x.integers(), 1),
    "product": lambda x: tf.reduce_prod(x.floats(x.size // 4, 4), 1),
    "log_sum_exp": lambda x: tf.reduce_logsumexp(x.floats(), 1),
    "l2_normalize": lambda x: tf.math.l2_normalize(x.floats(), 1),
    "cumulative_sum_columns": lambda x: tf.cumsum(x.floats(), 0),
    "cumulative_sum_flat": lambda x: tf.cumsum(x.integers(x.size)),
    "softmax_2": lambda x: tf.nn.softmax(x.floats(x.size // 2, 2)),
    "softmax_21": lambda x: tf.nn.softmax(x.image(21)),
    "softmax_half": lambda x: tf.nn.softmax(x.halves()),
    "cross_entropy": lambda x: tf.nn.softmax_cross_entropy_with_logits(x.floats(), x.floats()),
    "sparse_cross_entropy": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(
        x.indices(x.side, x.side), x.floats()
    ),
    "exp": lambda x: tf.exp(x.floats()),
    "sin": lambda x: tf.sin(x.floats()),
    "erf": lambda x: tf.math.erf(x.floats()),
    "softplus": lambda x: tf.nn.softplus(x.floats()),
    "elu": lambda x: tf.nn.elu(x.floats() - 0.5),
    "lgamma": lambda x: tf.math.lgamma(x.floats()),
    "round": lambda x: tf.round(x.floats() * 9),
    "floor": lambda x: tf.floor(x.floats()),
    "sign": lambda x: tf.sign(x.floats()),
    "is_finite": lambda x: tf.math.is_finite(x.floats()),
    "atan2": lambda x: tf.atan2(x.floats(), x.floats()),
    "floor_mod": lambda x: x.floats() % 0.25,
    "power_scalar": lambda x: x.floats() ** 2.2,
    "exp_double": lambda x: tf.exp(x.floats(dtype="float64")),
    "tanh_half": lambda x: tf.tanh(x.halves()),
    "relu_half": lambda x: tf.nn.relu(x.halves()),
    "multiply_int64": lambda x: x.integers(dtype="int64") * x.integers(dtype="int64"),
    "add_int16": lambda x: x.integers(dtype="int16") + x.integers(dtype="int16"),
    "equal_int32": lambda x: tf.equal(x.integers(), 3),
    "logical_and": lambda x: x.mask() & x.mask(),
    "logical_not": lambda x: ~x.mask(),
    "shift": lambda x: tf.bitwise.right_shift(x.integers(), 2),
    "floor_mod_int64": lambda x: x.integers(dtype="int64") % 7,
    "clip": lambda x: ops.ClipByValue(t=x.floats(), clip_value_min=0.2, clip_value_max=0.7),
    "add_n": lambda x: tf.add_n([x.floats() for _ in range(4)]),
    "multiply_outer": lambda x: x.floats(x.side, 1) * x.floats(1, x.side),
    "multiply_pixels": lambda x: x.image(3) * x.image(1),
    "select_rows": lambda x: tf.compat.v1.where(x.floats(x.side) > 0.5, x.floats(), x.floats()),
    "cast_to_bool": lambda x: tf.cast(x.floats(), tf.bool),
    "cast_to_int64": lambda x: tf.cast(x.floats(), tf.int64),
    "cast_from_int64": lambda x: tf.cast(x.integers(dtype="int64"), tf.float32),
    "cast_to_half": lambda x: tf.cast(x.floats(), tf.float16),
    "cast_from_int16": lambda x: tf.cast(x.integers(dtype="int16"), tf.float32),
    "cast_bool_to_int64": lambda x: tf.cast(x.mask(), tf.int64),
    "complex_abs": lambda x: tf.abs(x.complexes()),
    "complex_multiply": lambda x: tf.math.real(x.complexes() * x.complexes()),
    "angle": lambda x: tf.math.angle(x.complexes()),
    "fourier_2d": lambda x: tf.math.real(tf.signal.fft2d(x.complexes())),
    "fourier_inverse": lambda x: tf.signal.irfft(x.complexes()[:, : x.side // 2 + 1]),
    "fourier_frames": lambda x: tf.abs(tf.signal.stft(x.floats(x.side * 64), 400, 160)),
    "mfcc": lambda x: ops.Mfcc(spectrogram=x.floats(1, x.side // 4, 257), sample_rate=16000),
    "matrix_vector": lambda x: tf.linalg.matvec(x.floats(), x.floats(x.side)),
    "vector_matrix": lambda x: x.floats(1, x.side) @ x.floats(),
    "matmul_tiny_batches": lambda x: x.floats(x.size // 16, 4, 4) @ x.floats(x.size // 16, 4, 4),
    "matmul_int32": lambda x: x.integers(64, x.side) @ x.integers(),
    "matmul_half": lambda x: x.halves(64, x.side) @ x.halves(),
    "matmul_transposed_b": lambda x: tf.matmul(x.floats(64, x.side), x.floats(), transpose_b=True),
    "gram_matrix": lambda x: tf.matmul(*[x.floats(x.size // 64, 64)] * 2, transpose_a=True),
    "convolution_fed_filter": lambda x: tf.nn.conv2d(x.image(), x.floats(3, 3, 16, 16), 1, "SAME"),
    "convolution_1d": lambda x: tf.nn.conv1d(
        x.floats(1, x.size // 32, 32), x.weights(5, 32, 32), 1, "SAME"
    ),
    "depthwise_multiplier": lambda x: tf.nn.depthwise_conv2d(
        x.image(3), x.weights(5, 5, 3, 2), [1] * 4, "SAME"
    ),
    "depthwise_fed_filter": lambda x: tf.nn.depthwise_conv2d(
        x.image(), x.floats(3, 3, 16, 1), [1] * 4, "SAME"
    ),
    "convolution_grey": lambda x: tf.nn.conv2d(
        x.floats(1, x.side, x.side, 1), x.weights(5, 5, 1, 1), 1, "SAME"
    ),
    "convolution_transposed": lambda x: tf.nn.conv2d_transpose(
        x.image(), x.weights(3, 3, 8, 16), [1, x.side // 2, x.side // 2, 8], 2
    ),
    "convolution_3d_up_2": lambda x: doubled_volume(x, 2),
    "convolution_3d_up_3": lambda x: doubled_volume(x, 3),
    "max_pool_3d": lambda x: tf.nn.max_pool3d(x.volume(), 2, 2, "VALID"),
    "average_pool_3d": lambda x: tf.nn.avg_pool3d(x.volume(), 3, 1, "SAME"),
    "max_pool_grey": lambda x: tf.nn.max_pool2d(x.floats(1, x.side, x.side, 1), 3, 1, "SAME"),
    "max_pool_positions": lambda x: tf.nn.max_pool_with_argmax(x.image(), 2, 2, "SAME")[1],
    "dilation": lambda x: tf.nn.dilation2d(
        x.image(3), x.weights(3, 3, 3), [1] * 4, "SAME", "NHWC", [1] * 4
    ),
    "response_norm_wide": lambda x: tf.nn.local_response_normalization(
        x.image(96), 2, 2.0, 0.0001, 0.75
    ),
    "random_normal": lambda x: tf.random.stateless_normal([x.side] * 2, x.integers(2)),
    "random_truncated": lambda x: tf.random.stateless_truncated_normal([x.side] * 2, x.integers(2)),
    "random_integers": lambda x: tf.random.stateless_uniform(
        [x.side] * 2, x.integers(2), 0, 100, tf.int32
    ),
    "transpose_uint8": lambda x: tf.transpose(x.integers(dtype="uint8")),
    "transpose_double": lambda x: tf.transpose(x.floats(dtype="float64")),
    "channels_last": lambda x: tf.transpose(x.floats(3, x.side, x.side // 2), [1, 2, 0]),
    "unstack_colours": lambda x: tf.unstack(x.image(3), axis=3)[1],
    "roll": lambda x: tf.roll(x.floats(), [3, 5], [0, 1]),
    "pad_channels": lambda x: tf.pad(x.image(3), [[0, 0], [1, 1], [1, 1], [0, 1]]),
    "flip": lambda x: tf.reverse(x.image(3), [2]),
    "reverse_sequence": lambda x: tf.reverse_sequence(x.floats(), x.indices(x.side, x.side), 1),
    "repeat": lambda x: tf.repeat(x.floats(), 2, 1),
    "range": lambda x: tf.range(x.feed(np.array(0, "int32")), x.size),
    "sequence_mask": lambda x: tf.sequence_mask(x.integers(x.side), x.side),
    "diagonal": lambda x: tf.linalg.diag(x.floats(x.side)),
    "set_diagonal": lambda x: tf.linalg.set_diag(x.floats(), x.floats(x.side)),
    "one_hot_narrow": lambda x: tf.one_hot(x.indices(4, x.size // 4), 4),
    "space_to_depth": lambda x: tf.nn.space_to_depth(x.image(3), 2),
    "resize_area": lambda x: tf.image.resize(
        x.floats(1, x.side, x.side, 3), [x.side // 4 - 1] * 2, "area"
    ),
    "resize_lanczos": lambda x: tf.image.resize(x.image(3), [x.side // 2] * 2, "lanczos3"),
    "resize_down": lambda x: tf.image.resize(x.floats(1, x.side, x.side, 3), [x.side // 5] * 2),
    "resize_grey": lambda x: tf.image.resize(x.image(1), [x.side] * 2),
    "resize_nearest_colours": lambda x: tf.image.resize(x.image(3), [x.side // 2] * 2, "nearest"),
    "crop_features": lambda x: tf.image.crop_and_resize(
        x.floats(1, x.side // 16, x.side // 16, 256),
        x.floats(x.side // 16, 4),
        [0] * (x.side // 16),
        [14, 14],
    ),
    "rgb_to_hsv": lambda x: tf.image.rgb_to_hsv(x.image(3)),
    "hsv_to_rgb": lambda x: tf.image.hsv_to_rgb(x.image(3)),
    "adjust_contrast": lambda x: tf.image.adjust_contrast(x.image(3), 2.0),
    "adjust_saturation": lambda x: tf.image.adjust_saturation(x.image(3), 0.5),
    "combined_suppression": lambda x: tf.image.combined_non_max_suppression(
        x.floats(1, x.side, 1, 4), x.floats(1, x.side, 20), 20, 50
    )[1],
    "fake_quantize_channels": lambda x: tf.quantization.fake_quant_with_min_max_vars_per_channel(
        x.image(), [0.0] * 16, [1.0] * 16
    ),
    "quantize": lambda x: tf.bitcast(
        ops.QuantizeV2(input=x.floats(), min_range=0.0, max_range=1.0, T=tf.quint8)[0], tf.uint8
    ),
    "dequantize": lambda x: ops.Dequantize(
        input=tf.bitcast(x.integers(dtype="uint8"), tf.quint8), min_range=0.0, max_range=1.0
    ),
    "strings_to_numbers": lambda x: tf.strings.to_number(x.words()),
    "join_strings": lambda x: tf.strings.length(tf.strings.join([x.words()] * 2, "_")),
    "unique_strings": lambda x: tf.unique(x.words()).idx,
    "split_strings": lambda x: (
        ops.StringSplitV2(input=tf.strings.join([x.words()] * 3, " "), sep=" ").indices
    ),
    "gru_cell": lambda x: (
        ops.GRUBlockCell(
            x=x.floats(16, x.side // 4),
            h_prev=x.floats(16, x.side // 4),
            w_ru=x.weights(x.side // 2, x.side // 2),
            w_c=x.weights(x.side // 2, x.side // 4),
            b_ru=x.weights(x.side // 2),
            b_c=x.weights(x.side // 4),
        ).h
    ),
    "sparse_to_dense": lambda x: ops.SparseToDense(
        sparse_indices=x.feed(np.arange(0, x.size, 4)),
        output_shape=np.array([x.size]),
        sparse_values=x.floats(x.size // 4),
        default_value=0.0,
    ),
    "map_rows": lambda x: tf.map_fn(tf.nn.softmax, x.floats()),
}
