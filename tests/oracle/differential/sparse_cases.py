"""Sparse and ragged tensors: their layout, arithmetic, counts, crosses and sets."""

from typing import Any

import numpy as np
import tensorflow as tf
from drawing import Arguments, Array, Draw, Shape, generator


def ints(values: Any) -> Array:
    return np.array(values, np.int64)


def sparse(draw: Draw, dtype: Any, shape: Shape, ordered: bool = True) -> list[Array]:
    indices = ints(np.argwhere(draw.rng.random(shape) < draw.choice([0.1, 0.5, 0.9])))
    if not ordered:
        draw.rng.shuffle(indices)
    return [indices, draw.tensor(dtype, (len(indices),)), ints(shape)]


def named(prefix: str, parts: list[Array]) -> Arguments:
    return dict(zip((prefix + name for name in ("indices", "values", "shape")), parts, strict=True))


def small(draw: Draw, least_rank: int = 1) -> Shape:
    return draw.shape(least_rank, 4, large=0)


def splits(draw: Draw, rows: int, levels: int, dtype: Any = np.int64) -> list[Array]:
    nested = []
    for _ in range(levels):
        nested.append(np.cumsum([0, *draw.tensor(np.int64, (rows,), 0, 3)]).astype(dtype))
        rows = int(nested[-1][-1])
    return nested


def ragged(draw: Draw, dtype: Any) -> tuple[list[Array], Array]:
    nested = splits(draw, draw.size(), draw.integer(1, 3), draw.index_type())
    return nested, draw.tensor(dtype, (int(nested[-1][-1]), *draw.shape(0, 2, large=0)))


@generator("SparseFillEmptyRows RaggedFillEmptyRows", checks_inputs=False)
def fill_empty_rows(draw: Draw, op: str) -> Arguments:
    indices, values, shape = sparse(draw, draw.dtype(op), small(draw), draw.flip())
    arguments = {"values": values, "default_value": draw.tensor(values.dtype, ())}
    if op == "SparseFillEmptyRows":
        return arguments | {"indices": indices, "dense_shape": shape}
    # Without rows, TensorFlow gives a matrix where its own shape function promises a vector.
    return arguments | {"value_rowids": indices[:, 0].copy(), "nrows": ints(max(shape[0], 1))}


@generator("SparseReshape", checks_inputs=False)
def reshape(draw: Draw, op: str) -> Arguments:
    indices, _, shape = sparse(draw, bool, small(draw))
    sizes = draw.rng.permutation([*shape, 1])[: draw.integer(1, len(shape) + 1)]
    if draw.flip(0.7):
        sizes[draw.integer(0, len(sizes) - 1)] = -1
    return {"input_indices": indices, "input_shape": shape, "new_shape": ints(sizes)}


@generator("SparseReorder", checks_inputs=False)
def reorder(draw: Draw, op: str) -> Arguments:
    return named("input_", sparse(draw, draw.dtype(op), small(draw), ordered=False))


@generator("SparseConcat", checks_inputs=False)
def concat(draw: Draw, op: str) -> Arguments:
    shape, dtype = small(draw), draw.dtype(op)
    axis = draw.integer(0, len(shape) - 1)
    parts = [
        sparse(draw, dtype, (*shape[:axis], draw.size(), *shape[axis + 1 :]))
        for _ in range(draw.integer(2, 4))
    ]
    indices, values, shapes = (list(each) for each in zip(*parts, strict=True))
    concat_dim = axis - len(shape) * draw.flip()
    return {"indices": indices, "values": values, "shapes": shapes, "concat_dim": concat_dim}


@generator("SparseSlice SparseSplit", checks_inputs=False)
def cut(draw: Draw, op: str) -> Arguments:
    shape = small(draw)
    arguments, rank = named("", sparse(draw, draw.dtype(op), shape, draw.flip())), len(shape)
    if op == "SparseSlice":
        return arguments | {key: draw.tensor(np.int64, (rank,), 0, 4) for key in ("start", "size")}
    axis = draw.integer(-rank, rank - 1)
    return arguments | {"split_dim": ints(axis), "num_split": draw.integer(1, max(shape[axis], 1))}


@generator("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", checks_inputs=False)
def with_dense(draw: Draw, op: str) -> Arguments:
    shape, dtype = small(draw), draw.dtype(op)
    dense = draw.tensor(dtype, draw.broadcastable(shape), 1, 4)
    return named("sp_", sparse(draw, dtype, shape, draw.flip())) | {"dense": dense}


@generator("SparseAdd SparseSparseMaximum SparseSparseMinimum", checks_inputs=False)
def union(draw: Draw, op: str) -> Arguments:
    shape, dtype = small(draw), draw.dtype(op)
    arguments = named("a_", sparse(draw, dtype, shape)) | named("b_", sparse(draw, dtype, shape))
    threshold = draw.tensor(dtype, (), 0, 2).real
    return arguments | ({"thresh": threshold} if op == "SparseAdd" else {})


@generator(
    "SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse",
    checks_inputs=False,
)
def reduction(draw: Draw, op: str) -> Arguments:
    shape = small(draw)
    axes = draw.rng.permutation(len(shape))[: draw.integer(0, len(shape))]
    return named("input_", sparse(draw, draw.dtype(op), shape, draw.flip())) | {
        "reduction_axes": (axes - len(shape) * draw.flip()).astype(np.int32),
        "keep_dims": draw.flip(),
    }


@generator("SparseSoftmax", checks_inputs=False)
def softmax(draw: Draw, op: str) -> Arguments:
    return named("sp_", sparse(draw, draw.dtype(op), small(draw, 2), draw.flip()))


@generator("RaggedRange")
def ragged_range(draw: Draw, op: str) -> Arguments:
    dtype, rows = draw.dtype(op), draw.size()
    arguments: Arguments = {
        key: draw.tensor(dtype, draw.choice([(), (rows,)]), -most, most)
        for key, most in (("starts", 9), ("limits", 9), ("deltas", 4))
    }
    return arguments | {"Tsplits": tf.as_dtype(draw.index_type())}


@generator("RaggedGather", checks_inputs=False)
def ragged_gather(draw: Draw, op: str) -> Arguments:
    nested, values = ragged(draw, draw.dtype(op, "Tvalues"))
    indices = draw.tensor(
        draw.index_type(), draw.shape(0, 3, large=0), 0, max(len(nested[0]) - 2, 0)
    )
    return {
        "params_nested_splits": nested,
        "params_dense_values": values,
        "indices": indices,
        "OUTPUT_RAGGED_RANK": indices.ndim + len(nested) - 1,
    }


@generator("RaggedTensorToSparse", checks_inputs=False)
def ragged_to_sparse(draw: Draw, op: str) -> Arguments:
    nested, values = ragged(draw, draw.dtype(op))
    return {"rt_nested_splits": nested, "rt_dense_values": values}


@generator("RaggedTensorToTensor", checks_inputs=False)
def ragged_to_tensor(draw: Draw, op: str) -> Arguments:
    nested, values = ragged(draw, draw.dtype(op))
    kinds = [draw.choice(["ROW_SPLITS", "VALUE_ROWIDS"]) for _ in nested]
    partitions = [
        at
        if kind == "ROW_SPLITS"
        else np.repeat(np.arange(len(at) - 1, dtype=at.dtype), np.diff(at))
        for kind, at in zip(kinds, nested, strict=True)
    ]
    if kinds[0] == "VALUE_ROWIDS":
        kinds.insert(0, "FIRST_DIM_SIZE")
        partitions.insert(0, np.array(len(nested[0]) - 1, nested[0].dtype))
    sizes = [draw.choice([-1, draw.size()]) for _ in range(len(nested) + 1)]
    sizes += [draw.choice([-1, size]) for size in values.shape[1:]]
    return {
        "shape": np.array(draw.choice([-1, sizes, sizes]), draw.index_type()),
        "values": values,
        "default_value": draw.tensor(values.dtype, draw.broadcastable(values.shape[1:])),
        "row_partition_tensors": partitions,
        "row_partition_types": kinds,
    }


@generator(
    "SparseBincount RaggedBincount",
    "DenseCountSparseOutput SparseCountSparseOutput RaggedCountSparseOutput",
    checks_inputs=False,
)
def count(draw: Draw, op: str) -> Arguments:
    arguments: Arguments = {"binary_output": draw.flip(0.3)}
    shape = draw.shape(1, 2, large=0)
    if op.startswith("Sparse"):
        arguments["indices"], _, arguments["dense_shape"] = sparse(draw, bool, shape)
        shape = (len(arguments["indices"]),)
    elif op.startswith("Ragged"):
        (arguments["splits"],) = splits(draw, shape[0], 1)
        shape = (int(arguments["splits"][-1]),)
    arguments["values"] = draw.tensor(draw.index_type(), shape, 0, 6)
    dtype = draw.dtype(op, "T" if op.endswith("Bincount") else "output_type")
    arguments["weights"] = draw.tensor(dtype, draw.choice([shape, (0,)]))
    if op.endswith("Bincount"):
        return arguments | {"size": draw.tensor(arguments["values"].dtype, (), 0, 8)}
    return arguments | {key: draw.choice([-1, 0, 3, 9]) for key in ("minlength", "maxlength")}


@generator("SparseCross SparseCrossV2 SparseCrossHashed RaggedCross", checks_inputs=False)
def cross(draw: Draw, op: str) -> Arguments:
    rows, hashed, strong = draw.integer(1, 5), draw.flip(), draw.flip()

    def dtype() -> Any:
        return draw.choice([np.int64, object])

    layouts = "RSD" if op == "RaggedCross" else "SD"
    order = "".join(draw.choice(layouts) for _ in range(draw.integer(1, 4)))
    parts = [sparse(draw, dtype(), (rows, draw.size())) for _ in range(order.count("S"))]
    indices, values, shapes = ([each[i] for each in parts] for i in range(3))
    # TensorFlow's strong hash takes a dense number for an address.
    dense = [
        draw.tensor(object if strong else dtype(), (rows, draw.size(3)))
        for _ in range(order.count("D"))
    ]
    buckets, result = draw.choice([0, 1000]), tf.int64 if hashed else tf.string
    hashing = {"hashed_output": hashed, "num_buckets": buckets, "hash_key": draw.integer(0, 2**40)}
    if op == "RaggedCross":
        split_type = draw.index_type()  # TensorFlow ends its process if the types differ.
        nested = [splits(draw, rows, 1, split_type)[0] for _ in range(order.count("R"))]
        return hashing | {
            "ragged_values": [draw.tensor(dtype(), (int(at[-1]),)) for at in nested],
            "ragged_row_splits": nested,
            "sparse_indices": indices,
            "sparse_values": values,
            "sparse_shape": shapes,
            "dense_inputs": dense,
            "input_order": order,
            "out_values_type": result,
            "out_row_splits_type": tf.as_dtype(split_type),
        }
    columns = {"indices": indices, "values": values, "shapes": shapes, "dense_inputs": dense}
    if op == "SparseCross":
        return (
            columns
            | hashing
            | {"out_type": result, "internal_type": tf.as_dtype(np.dtype(dtype()))}
        )
    if op == "SparseCrossV2":
        return columns | {"sep": draw.tensor(object, ())}
    salt = draw.tensor(np.int64, (2,), 0, 2**40)
    return columns | {"num_buckets": ints(buckets), "strong_hash": np.array(strong), "salt": salt}


@generator(
    "DenseToDenseSetOperation DenseToSparseSetOperation SparseToSparseSetOperation SetSize",
    checks_inputs=False,
)
def sets(draw: Draw, op: str) -> Arguments:
    groups, dtype = draw.shape(1, 3, large=0), draw.dtype(op)
    if op == "SetSize":
        return named("set_", sparse(draw, dtype, (*groups, draw.size())))
    arguments: Arguments = {"set_operation": draw.choice(["a-b", "b-a", "intersection", "union"])}
    for name, is_dense in (("set1", op.startswith("Dense")), ("set2", "ToDense" in op)):
        shape = (*groups, draw.size())
        parts = named(name + "_", sparse(draw, dtype, shape))
        arguments |= {name: draw.tensor(dtype, shape)} if is_dense else parts
    return arguments


@generator("EditDistance", checks_inputs=False)
def edit_distance(draw: Draw, op: str) -> Arguments:
    groups, dtype = draw.shape(1, 2, large=0), draw.dtype(op)
    arguments: Arguments = {"normalize": draw.flip()}
    for name in ("hypothesis_", "truth_"):
        arguments |= named(name, sparse(draw, dtype, (*groups, draw.size(8))))
    return arguments


@generator("SerializeSparse SerializeManySparse", checks_inputs=False)
def serialize(draw: Draw, op: str) -> Arguments:
    return named("sparse_", sparse(draw, draw.dtype(op), small(draw)))


@generator("DeserializeSparse DeserializeManySparse", checks_inputs=False)
def deserialize(draw: Draw, op: str) -> Arguments:
    outer, dtype = draw.shape(0, 2, large=0), draw.dtype(op, "dtype")
    rank = draw.integer(1, 3)
    strings = [
        tf.raw_ops.SerializeSparse(**named("sparse_", parts)).numpy()
        for parts in (
            sparse(draw, dtype, draw.shape(rank, rank, large=0)) for _ in range(int(np.prod(outer)))
        )
    ]
    serialized = np.array(strings, object).reshape(*outer, 3)
    return {"serialized_sparse": serialized, "dtype": tf.as_dtype(dtype)}
