"""Regular expressions, Unicode, n-grams, hashes and formatting."""

from typing import Any

import numpy as np
import tensorflow as tf
from drawing import Arguments, Array, Draw, Shape, generator
from string_cases import small_shape

PIECES = [
    *"abcAB1 .,!#-_'\"\\\n\t\x01\x7fÉéßİΣςǅﬁ㍿한日本😀",
    "e\u0301",
    "\u0323",
    "\u200b",
    "\u3000",
]
PIECES += ["\u1112\u1161", "\u11ab", "\xa0", "ab", "  ", "##", "\0"]
MALFORMED = [b"\xff", b"\xe2\x82", b"\x80", b"\xc0\xaf", b"\xf0\x9f"]
CHARACTERS = ["a", "b", " ", ".", r"\.", r"\s", r"\S", r"\w", r"\d", r"\pL", r"\p{Mn}", r"\P{Lu}"]
CHARACTERS += ["[a-c]", "[^a]", "[]a]", r"[\]!-/]", "[[:upper:]]", "é", "[é日]", r"\x{3000}", r"\\"]
ENCODINGS = ["UTF-8", "UTF-16-BE", "UTF-32-BE"]


def text(draw: Draw, most: int = 12) -> bytes:
    malformed = draw.choice([0, 0, 0.1])
    length = draw.integer(0, most) * (40 if draw.flip(0.03) else 1)
    return b"".join(
        draw.choice(MALFORMED) if draw.flip(malformed) else draw.choice(PIECES).encode()
        for _ in range(length)
    )


def texts(draw: Draw, shape: Shape, most: int = 12) -> Array:
    return np.array([text(draw, most) for _ in range(int(np.prod(shape)))], object).reshape(shape)


def scalar(value: str) -> Array:
    return np.array(value.encode(), object)


def row_splits(draw: Draw, rows: int, dtype: Any = np.int64, longest: int = 6) -> Array:
    return np.cumsum([0, *(draw.integer(0, longest) for _ in range(rows))]).astype(dtype)


def pattern(draw: Draw, repeats: list[str], depth: int = 2) -> str:
    def term() -> str:
        nested = depth > 0 and draw.flip(0.25)
        atom = f"({pattern(draw, repeats, depth - 1)})" if nested else draw.choice(CHARACTERS)
        return atom + draw.choice(repeats)

    if draw.flip(0.3):
        terms = [draw.choice(CHARACTERS) for _ in range(draw.integer(1, 3))]
        return "|".join(each + "+" * draw.flip(0.3) for each in terms)
    branches = [
        draw.choice(["", "", "", "", "^", r"\b", "(?i)"])
        + "".join(term() for _ in range(draw.integer(1, 2)))
        + draw.choice(["", "", "", "$"])
        for _ in range(draw.integer(1, 2))
    ]
    return "|".join(branches)


@generator("RegexFullMatch StaticRegexFullMatch RegexReplace StaticRegexReplace")
def regex(draw: Draw, op: str) -> Arguments:
    values = {"pattern": pattern(draw, ["", "", "*", "+", "?", "*?", "{2}"])}
    arguments: Arguments = {"input": texts(draw, small_shape(draw), 12 if "Replace" in op else 2)}
    if "Replace" in op:
        values["rewrite"] = draw.choice(["", " ", r"<\0>", r"\1\\", r"\2-\1", r"x\qy\1", "z\\"])
        arguments["replace_global"] = draw.flip(0.7)
    return arguments | {
        key: value if "Static" in op else scalar(value) for key, value in values.items()
    }


def conversion(draw: Draw, op: str) -> Arguments:
    arguments: Arguments = {"errors": draw.choice(["strict", "replace", "replace", "ignore"])}
    arguments["replacement_char"] = draw.choice([0xFFFD, 63, 0x1F600, 0])
    if op != "UnicodeEncode":
        arguments["replace_control_characters"] = draw.flip(0.3)
    if "Decode" not in op:
        arguments["output_encoding"] = draw.choice(ENCODINGS)
    return arguments


@generator("UnicodeDecode UnicodeDecodeWithOffsets UnicodeTranscode")
def decode(draw: Draw, op: str) -> Arguments:
    encoding = draw.choice(
        [*ENCODINGS, "utf8", "UTF-8", "UTF-16-LE", "UTF-16", "latin1", "US-ASCII"]
    )
    x = texts(draw, small_shape(draw))
    if draw.flip(0.8) and "8" not in encoding:
        items = [item.decode(errors="ignore").encode(encoding, "ignore") for item in x.flat]
        x = np.array(items, object).reshape(x.shape)
    arguments = conversion(draw, op) | {"input": x, "input_encoding": encoding}
    if "Decode" in op:
        # TensorFlow's kernel with offsets has them of the wrong type unless this is int64.
        arguments["Tsplits"] = tf.int64 if "Offsets" in op else tf.as_dtype(draw.index_type())
    return arguments


def code_points(draw: Draw, count: int) -> Array:
    usual = [ord(character) for piece in PIECES for character in piece]
    odd = [-1, 0xD800, 0xDC00, 0xFFFF, 0xFDD0, 0x10FFFD, 0x110000]
    return np.array(
        [draw.choice(odd if draw.flip(0.03) else usual) for _ in range(count)], np.int32
    )


@generator("UnicodeEncode")
def encode(draw: Draw, op: str) -> Arguments:
    splits = row_splits(draw, draw.size(), draw.index_type())
    values = code_points(draw, splits[-1])
    return conversion(draw, op) | {"input_values": values, "input_splits": splits}


@generator("UnicodeScript", checks_inputs=False)
def script(draw: Draw, op: str) -> Arguments:
    shape = small_shape(draw)
    return {"input": code_points(draw, int(np.prod(shape))).reshape(shape)}


@generator("StringNGrams", checks_inputs=False)
def ngrams(draw: Draw, op: str) -> Arguments:
    splits = row_splits(draw, draw.size(), draw.index_type())
    return {
        "data": texts(draw, (splits[-1],), 2),
        "data_splits": splits,
        "separator": draw.choice(["", " ", "<>"]),
        "ngram_widths": [draw.integer(1, 6) for _ in range(draw.integer(0, 3))],
        "left_pad": draw.choice(["", "["]),
        "right_pad": draw.choice(["", "]]"]),
        "pad_width": draw.integer(-1, 3),
        "preserve_short_sequences": draw.flip(),
    }


@generator("StringToHashBucket StringToHashBucketStrong")
def hash_bucket(draw: Draw, op: str) -> Arguments:
    x, buckets = texts(draw, small_shape(draw)), {"num_buckets": draw.integer(1, 2**62)}
    if op == "StringToHashBucket":
        return {"string_tensor": x} | buckets
    return {"input": x, "key": [draw.integer(-(2**62), 2**62) for _ in range(2)]} | buckets


@generator("Fingerprint", checks_inputs=False)
def fingerprint(draw: Draw, op: str) -> Arguments:
    dtype = np.dtype(object) if draw.flip(0.3) else draw.dtype(op)
    shape = (draw.size(), *(max(size, 1) for size in draw.shape(0, 2, large=0)))
    return {"data": draw.tensor(dtype, shape), "method": scalar("farmhash64")}


@generator("UnsortedSegmentJoin", checks_inputs=False)
def segment_join(draw: Draw, op: str) -> Arguments:
    x, count = texts(draw, small_shape(draw, 1), 2), draw.integer(1, 4)
    return {
        "inputs": x,
        "segment_ids": draw.tensor(
            draw.index_type(), x.shape[: draw.integer(1, x.ndim)], 0, count - 1
        ),
        "num_segments": np.array(count, draw.index_type()),
        "separator": draw.choice(["", ", "]),
    }


@generator("StringFormat")
def string_format(draw: Draw, op: str) -> Arguments:
    def tensor() -> Array:
        shape = tuple(size * draw.integer(1, 2) for size in small_shape(draw))
        if draw.flip(0.2):
            return texts(draw, shape, 3)
        return draw.with_extremes(draw.tensor(draw.dtype("Identity"), shape))

    inputs, placeholder = [tensor() for _ in range(draw.integer(1, 3))], draw.choice(["%s", "{}"])
    template = placeholder.join(draw.choice(["", "x: ", "%"]) for _ in range(len(inputs) + 1))
    options = {"template": template, "placeholder": placeholder, "summarize": draw.integer(-1, 4)}
    return {"inputs": inputs} | options


@generator("DecodePaddedRaw", checks_inputs=False)
def decode_padded(draw: Draw, op: str) -> Arguments:
    dtype = draw.dtype(op, "out_type")
    return {
        "input_bytes": texts(draw, small_shape(draw)),
        "fixed_length": np.array(dtype.itemsize * draw.integer(1, 6), np.int32),
        "out_type": tf.as_dtype(dtype),
        "little_endian": draw.flip(),
    }
