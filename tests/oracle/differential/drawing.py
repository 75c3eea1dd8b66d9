"""What a generator of cases uses. Every file named *_cases.py here is imported, and registers:

    @generator("Sum", "Prod")
    def reduction(draw, op):
        x = draw.tensor(draw.dtype(op), draw.shape())
        return {"input": x, "axis": np.int32(0), "keep_dims": draw.flip()}

The result holds the keywords of `tf.raw_ops.<op>`: arrays (or lists of them) for the inputs, and
plain values for the attributes. An input that other ops must make, such as a table, is a
`functools.partial` that adds them. Cases that TensorFlow refuses are welcome.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]
Arguments = dict[str, Any]
Item = TypeVar("Item")

BFLOAT16 = np.dtype(tf.bfloat16.as_numpy_dtype)
EVERY_TYPE = (
    "float32 float64 float16 bfloat16 int8 int16 int32 int64 uint8 uint16 uint32 uint64 "
    "complex64 complex128 bool string"
)


def is_inexact(dtype: Any) -> bool:
    return bool(np.dtype(dtype).kind in "fc" or dtype == BFLOAT16)


class Draw:
    """Seeded random choices."""

    def __init__(self, seed: Sequence[int], room: int = 1) -> None:
        """The case's sizes together may be up to `room` times the usual."""
        self.rng = np.random.default_rng(seed)
        self.room = room

    def integer(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def flip(self, chance: float = 0.5) -> bool:
        return bool(self.rng.random() < chance)

    def choice(self, items: Sequence[Item]) -> Item:
        return items[self.integer(0, len(items) - 1)]

    def dtype(self, op: str, attribute: str = "T") -> Any:
        """A type that the op's definition allows; float32 more often than the others."""
        attr = next(a for a in op_def_registry.get(op).attr if a.name == attribute)
        names = EVERY_TYPE.split()
        allowed = [tf.as_dtype(t).name for t in attr.allowed_values.list.type] or names
        usable = [name for name in allowed if name in names]
        name = "float32" if "float32" in usable and self.flip(0.3) else self.choice(usable)
        return np.dtype(tf.as_dtype(name).as_numpy_dtype)

    def index_type(self) -> Any:
        return self.choice([np.int32, np.int64])

    def size(self, most: int = 5) -> int:
        factor = int(self.room ** (self.rng.random() ** 0.5)) if self.room > 1 else 1
        self.room //= factor
        return 0 if self.flip(0.03) else self.integer(1, most * factor)

    def shape(self, least_rank: int = 0, most_rank: int = 5, large: float = 0.15) -> Shape:
        """Now and then one or two axes are long enough for vector loops and threads."""
        sizes = [self.size() for _ in range(self.integer(least_rank, most_rank))]
        if sizes and self.flip(large):
            for _ in range(2):
                axis = self.integer(0, len(sizes) - 1)
                sizes[axis] = 1
                room = max(150_000 // int(np.prod(np.maximum(sizes, 1))), 1)
                sizes[axis] = max(int(room ** self.rng.random()), 1)
        return tuple(sizes)

    def broadcastable(self, shape: Shape) -> Shape:
        kept = shape[self.integer(0, len(shape)) :] if self.flip(0.3) else shape
        return tuple(1 if self.flip(0.25) else size for size in kept)

    def tensor(self, dtype: Any, shape: Shape, low: float = -4, high: float = 4) -> Array:
        dtype = np.dtype(dtype)
        if dtype.kind == "O":
            words = [self.rng.bytes(self.integer(0, 3)) for _ in range(7)]
            return np.array(words, object)[self.rng.integers(0, 7, shape), ...]
        if dtype.kind == "b":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.kind in "iu":
            least = max(int(low), int(np.iinfo(dtype).min))
            return np.asarray(self.rng.integers(least, int(high) + 1, shape)).astype(dtype)
        values = np.asarray(self.rng.uniform(low, high, shape))
        if dtype.kind == "c":
            values = np.asarray(values + 1j * self.rng.uniform(low, high, shape))
        return values.astype(dtype)

    def with_extremes(self, tensor: Array) -> Array:
        """Replaces some elements by zeros, infinities, NaN or the ends of an integer type."""
        if tensor.dtype.kind in "iu":
            limits = np.iinfo(tensor.dtype)
            extremes = np.array([limits.min, limits.max, limits.max // 3, 1], tensor.dtype)
        elif tensor.dtype.kind == "f" or tensor.dtype == BFLOAT16:
            values = [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, 2.5, 30, -30]
            extremes = np.array(values).astype(tensor.dtype)
        else:
            return tensor
        chosen = extremes[self.rng.integers(0, len(extremes), tensor.shape)]
        return np.where(self.rng.random(tensor.shape) < 0.3, chosen, tensor)


Make = Callable[[Draw, str], Arguments]


@dataclass(frozen=True)
class Generator:
    make: Make
    # Whether damaged cases can be compared too. TensorFlow reads out of bounds on some.
    checks_inputs: bool
    # How many outputs have defined values, if not all.
    outputs: int | None
    # Whether TensorFlow needs the shapes of the inputs to build the graph.
    needs_shapes: bool
    # The answer from other ops, for the cases that TensorFlow has no CPU kernel for.
    stand_in: Callable[[str, Arguments], Any] | None


GENERATORS: dict[str, Generator] = {}


def generator(
    *ops: str,
    checks_inputs: bool = True,
    outputs: int | None = None,
    needs_shapes: bool = False,
    stand_in: Callable[[str, Arguments], Any] | None = None,
) -> Callable[[Make], Make]:
    """Registers a function for ops, of which one string may list several."""

    def register(make: Make) -> Make:
        for op in " ".join(ops).split():
            GENERATORS[op] = Generator(make, checks_inputs, outputs, needs_shapes, stand_in)
        return make

    return register
