"""Writes SavedModels with TensorFlow 2 and Keras 3: the tests' fixture, or larger ones.

python make_saved_models.py fixtures tests/core/formats/saved_models
python make_saved_models.py models FOLDER
"""

import sys
import tempfile
from pathlib import Path

import keras
import tensorflow as tf
from keras import layers


def signature(**specs):
    return tf.function(input_signature=[tf.TensorSpec(*spec, name) for name, spec in specs.items()])


class Fixture(tf.Module):
    def __init__(self):
        self.scale = tf.Variable([2.0, 3.0])
        self.table = tf.Variable([[1, 2], [3, 4]])
        self.calls = tf.Variable(0.0)

    @tf.function
    def scaled(self, x):
        return x * self.scale

    @signature(x=([2], tf.float32), n=([], tf.int32))
    def power(self, x, n):
        self.calls.assign_add(1)
        for i in tf.range(n):
            x = tf.cond(i < 2, lambda x=x: self.scaled(x), lambda x=x: x + self.scale)
        return {"y": x}

    @signature(ids=([2, 1], tf.int32))
    def look_up(self, ids):
        return {"rows": tf.gather(self.table, ids), "own": tf.gather(self.table, ids, batch_dims=1)}

    @signature(x=([], tf.float32))
    def count(self, x):
        return {"total": self.calls.assign_add(x) + 0}


class Stateful(tf.Module):
    def __init__(self, vocabulary):
        lines = tf.lookup.TextFileInitializer(vocabulary, tf.string, -2, tf.int64, -1)
        self.words = tf.lookup.StaticHashTable(lines, -1)
        self.prices = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
        self.prices.insert(["tea"], [2.0])
        self.total = tf.Variable(10.0)
        self.generator = tf.random.Generator.from_seed(1)

    @signature(x=([], tf.float32))
    def add(self, x):
        self.total.assign_add(x)
        return {"x": self.total + 0}

    @signature(words=([None], tf.string))
    def read(self, words):
        found = {"ids": self.words.lookup(words), "prices": self.prices.lookup(words)}
        return {**found, "total": self.total + 0}

    @signature(words=([None], tf.string), prices=([None], tf.float32))
    def set_prices(self, words, prices):
        self.prices.insert(words, prices)
        return {"size": self.prices.size()}

    @signature(n=([1], tf.int32))
    def draw(self, n):
        seeded = tf.random.uniform(n, 0, 1000, tf.int32, seed=1)
        return {"drawn": self.generator.uniform(n, 0, 1000, tf.int32), "seeded": seeded}


def save_stateful(folder):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "words.txt").write_bytes(b"tea\r\nmilk\r\ncake")
        model = Stateful(scratch + "/words.txt")
        keys = {key: getattr(model, key) for key in ("read", "set_prices", "draw")}
        tf.saved_model.save(model, folder + "/stateful", {"serving_default": model.add, **keys})


def save_wrapped_variables(folder):
    holder = tf.Module()
    holder.layer = layers.Dense(
        1, use_bias=False, kernel_initializer=keras.initializers.Constant(3)
    )
    holder.layer.build((1, 1))
    serve = signature(x=([1, 1], tf.float32))(lambda x: {"y": holder.layer(x)})
    tf.saved_model.save(holder, folder + "/keras3", serve)


def save_composites(folder):
    """TensorFlow 1's builder is the one that writes a sparse input as such."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32, [None, None])
        rows = tf.map_fn(tf.cumsum, tf.RaggedTensor.from_sparse(x))
        describe = v1.saved_model.build_tensor_info
        serving = v1.saved_model.build_signature_def(
            {"x": describe(x)}, {"sums": describe(rows), "twice": describe(x * 2)}
        )
        builder = v1.saved_model.Builder(folder + "/composite")
        builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": serving})
        builder.save()


def fixtures(folder):
    save_composites(folder)
    save_stateful(folder)
    save_wrapped_variables(folder)
    model = Fixture()
    keys = {"serving_default": model.power, "look_up": model.look_up, "count": model.count}
    tf.saved_model.save(model, folder + "/tf2", keys)


def chain(shape, *steps, dtype="float32"):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *steps])


def two_towers():
    left, right = keras.Input((5,), name="left"), keras.Input((3,), name="right")
    joined = layers.Concatenate()([layers.Dense(4, "relu")(left), right])
    return keras.Model([left, right], {"a": layers.Dense(2)(joined), "b": layers.Dense(1)(joined)})


def attention():
    x = keras.Input((6, 8))
    y = layers.MultiHeadAttention(2, 4, dropout=0.1)(x, x)
    return keras.Model(x, layers.LayerNormalization()(x + y))


def models(folder):
    keras.utils.set_random_seed(1)
    built = {
        "dense": chain((8,), layers.Normalization(), layers.Dropout(0.5), layers.Dense(3)),
        "conv": chain((9, 9, 3), layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU()),
        "lstm": chain((5, 3), layers.Bidirectional(layers.LSTM(4, dropout=0.1))),
        "gru": chain((7,), layers.Embedding(50, 6, mask_zero=True), layers.GRU(4), dtype="int32"),
        "two_towers": two_towers(),
        "attention": attention(),
        "mobilenet": keras.applications.MobileNetV2((96, 96, 3), weights=None),
    }
    for name, model in built.items():
        for weight in model.weights:
            if "mean" in weight.name or weight.name in ("beta", "bias"):
                weight.assign(keras.random.normal(weight.shape, stddev=0.2))
        model.export(f"{folder}/{name}", verbose=False)
    model = Fixture()
    tf.saved_model.save(model, folder + "/signatures", {"a": model.power, "b": model.look_up})


if __name__ == "__main__":
    {"fixtures": fixtures, "models": models}[sys.argv[1]](sys.argv[2])
