"""Ops on strings."""

import numpy as np
import tensorflow as tf
from drawing import Arguments, Array, Draw, Shape, generator

PIECES = ["a", "Bc", " ", "  ", ",", "\t", "É", "ß", "日本", "7", "--"]
NUMBERS = ["0", "-12", "+7", " 31 ", "4000000000", "9223372036854775807", "007", "1.5", "-2e3"]
NUMBERS += [".5", "inf", "-Infinity", "nan", "0x1f", "1e60", "", "1,2", "18446744073709551615"]


def texts(draw: Draw, shape: Shape, least: int = 0) -> Array:
    items = [
        "".join(draw.choice(PIECES) for _ in range(draw.integer(least, 7))).encode()
        for _ in range(int(np.prod(shape)))
    ]
    return np.array(items, object).reshape(shape)


def small_shape(draw: Draw, least_rank: int = 0) -> Shape:
    return draw.shape(least_rank, 3, large=0)


@generator("AsString")
def as_string(draw: Draw, op: str) -> Arguments:
    x = draw.with_extremes(draw.tensor(draw.dtype(op), small_shape(draw), -120, 120))
    arguments: Arguments = {"input": x, "width": draw.choice([-1, -1, 0, 3, 12])}
    arguments["fill"] = draw.choice(["", "", " ", "0", "+", "-"])
    if x.dtype.kind not in "iubO":
        arguments |= {"precision": draw.choice([-1, 0, 3])}
        arguments |= draw.choice([{}, {"scientific": True}, {"shortest": True}])
    return arguments


@generator("StringToNumber")
def to_number(draw: Draw, op: str) -> Arguments:
    text = np.array(draw.choice(NUMBERS).encode(), object)
    return {"string_tensor": text, "out_type": draw.dtype(op, "out_type")}


@generator("StringJoin")
def join(draw: Draw, op: str) -> Arguments:
    shape = small_shape(draw)
    inputs = [texts(draw, draw.choice([shape, ()])) for _ in range(draw.integer(1, 3))]
    return {"inputs": inputs, "separator": draw.choice(["", ", "])}


@generator("ReduceJoin")
def reduce_join(draw: Draw, op: str) -> Arguments:
    x = texts(draw, small_shape(draw))
    axes = [axis - x.ndim * draw.flip() for axis in draw.rng.permutation(x.ndim) if draw.flip()]
    options = {"keep_dims": draw.flip(), "separator": draw.choice(["", "-"])}
    return {"inputs": x, "reduction_indices": np.array(axes, np.int32)} | options


@generator("StringLength StringLower StringUpper StringStrip")
def each_string(draw: Draw, op: str) -> Arguments:
    arguments: Arguments = {"input": texts(draw, small_shape(draw))}
    if op == "StringLength":
        arguments["unit"] = draw.choice(["BYTE", "UTF8_CHAR"])
    elif op != "StringStrip":
        arguments["encoding"] = draw.choice(["", "utf-8"])
    return arguments


@generator("Substr")
def substr(draw: Draw, op: str) -> Arguments:
    x, index_type = texts(draw, draw.shape(0, 2, large=0), 2), draw.index_type()
    shape = draw.broadcastable(x.shape)
    position, length = draw.tensor(index_type, shape, -2, 2), draw.tensor(index_type, shape, 0, 9)
    return {"input": x, "pos": position, "len": length, "unit": draw.choice(["BYTE", "UTF8_CHAR"])}


@generator("StringSplit StringSplitV2")
def split(draw: Draw, op: str) -> Arguments:
    x = texts(draw, (draw.size(),))
    separator = np.array(draw.choice([b"", b" ", b",", b"--", b" ,"]), object)
    if op == "StringSplit":
        return {"input": x, "delimiter": separator, "skip_empty": draw.flip()}
    return {"input": x, "sep": separator, "maxsplit": draw.choice([-1, 0, 1, 2])}


@generator("DecodeRaw")
def decode_raw(draw: Draw, op: str) -> Arguments:
    dtype, shape, count = draw.dtype(op, "out_type"), small_shape(draw), draw.size()
    items = [draw.tensor(dtype, (count,)).tobytes() for _ in range(int(np.prod(shape)))]
    options = {"out_type": tf.as_dtype(dtype), "little_endian": draw.flip()}
    return {"bytes": np.array(items, object).reshape(shape)} | options


@generator("StringToHashBucketFast")
def hash_bucket(draw: Draw, op: str) -> Arguments:
    x = texts(draw, small_shape(draw, 1)) * draw.integer(1, 20)
    return {"input": x, "num_buckets": draw.integer(1, 2**40)}
