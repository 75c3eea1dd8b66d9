"""The inputs of single ops, of about side x side elements."""

from typing import Any

import numpy as np
import tensorflow as tf

from bench.tensors import Array, Tensors


class Feeds:
    """Makes placeholders, and keeps the seeded values to feed them."""

    def __init__(self, side: int) -> None:
        self.side, self.size = side, side**2
        self.values: Tensors = {}
        self.random = np.random.default_rng(0)

    def feed(self, value: Array) -> Any:
        name = f"x{len(self.values)}"
        self.values[name] = value
        return tf.compat.v1.placeholder(value.dtype, value.shape, name)

    def floats(self, *shape: int, dtype: str = "float32") -> Any:
        return self.feed(self.random.uniform(0.1, 1, shape or (self.side,) * 2).astype(dtype))

    def integers(self, *shape: int, dtype: str = "int32") -> Any:
        values = self.random.integers(1, min(self.side, 100), shape or (self.side,) * 2)
        return self.feed(values.astype(dtype))

    def indices(self, limit: int, *shape: int, dtype: str = "int32") -> Any:
        return self.feed(self.random.integers(0, limit, shape).astype(dtype))

    def sorted_ids(self, count: int) -> Any:
        return self.feed(np.sort(self.random.integers(0, self.side, count)).astype("int32"))

    def halves(self, *shape: int) -> Any:
        return self.floats(*shape, dtype="float16")

    def complexes(self) -> Any:
        return tf.complex(self.floats(), self.floats())

    def words(self) -> Any:
        return tf.as_string(self.integers(16 * self.side))

    def volume(self) -> Any:
        return self.floats(1, self.side // 32 + 2, self.side // 32 + 2, self.side // 16, 16)

    def mask(self) -> Any:
        return self.feed(self.random.random((self.side,) * 2) < 0.5)

    def image(self, channels: int = 16) -> Any:
        return self.floats(1, self.side // 4, self.side // 4, channels)

    def weights(self, *shape: int) -> Any:
        return self.random.uniform(-0.1, 0.1, shape).astype("float32")
