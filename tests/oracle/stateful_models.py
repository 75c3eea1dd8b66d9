"""SavedModels with tables, assets and state, each with requests to send it, for check_state.py."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

v1 = tf.compat.v1
MODELS = {}
WORDS = np.array([b"tea", b"cake", b"soup", b"milk"], object)
STEPS = [np.random.default_rng(i).normal(size=(2, 3, 4)).astype("f") for i in range(3)]


def model(make):
    """`make` saves into a folder, and gives requests as (signature, inputs)."""
    MODELS[make.__name__] = make
    return make


def save(folder, holder, requests, **functions):
    """Each function's signature is that of its first request, with the sizes as they are."""
    signatures = {}
    for key, inputs in requests:
        specs = {k: tf.TensorSpec(np.shape(v), tf.as_dtype(v.dtype), k) for k, v in inputs.items()}
        if key not in signatures:
            signatures[key] = tf.function(functions[key]).get_concrete_function(**specs)
    tf.saved_model.save(holder, str(folder), signatures)
    return requests


def holding(**objects):
    holder = tf.Module()
    for name, value in objects.items():
        setattr(holder, name, value)
    return holder


def each(values, key="serving_default"):
    return [(key, {"x": np.asarray(value)}) for value in values]


def vocabulary(folder, text=b"tea\nmilk\ncake\n"):
    path = Path(f"{folder}.txt")
    path.write_bytes(text)
    return str(path)


@model
def keras2_stateful_lstm(folder):
    layers = tf_keras.layers
    net = tf_keras.Sequential(
        [layers.Input(batch_shape=(2, 3, 4)), layers.LSTM(5, stateful=True), layers.Dense(2)]
    )
    net.save(str(folder))
    return [("serving_default", {net.input_names[0]: step}) for step in STEPS]


@model
def keras3_stateful_gru(folder):
    x = keras.Input(batch_shape=(2, 3, 4), name="x")
    keras.Model(x, keras.layers.GRU(5, stateful=True)(x)).export(str(folder), verbose=False)
    return each(STEPS)


@model
def keras3_monte_carlo_dropout(folder):
    x = keras.Input((3, 4), name="x")
    y = keras.layers.Dropout(0.5, seed=3)(keras.layers.Dense(8)(x), training=True)

    class Always(keras.layers.Dropout):
        def call(self, inputs, training=False):
            return super().call(inputs, training=True)

    keras.Model(x, Always(0.3, seed=4)(y)).export(str(folder), verbose=False)
    return each([STEPS[0]] * 3)


@model
def keras3_dropout_by_saved_model(folder):
    net = keras.Sequential([keras.Input((3, 4)), keras.layers.Dense(8), keras.layers.Dropout(0.5)])
    serve = lambda x: {"y": net(x, training=True)}  # noqa: E731
    holder = holding(net=net, seeds=[variable.value for variable in net.non_trainable_variables])
    return save(folder, holder, each([STEPS[0]] * 3), serving_default=serve)


@model
def keras2_monte_carlo_dropout(folder):
    x = tf_keras.Input((3, 4), name="x")
    dropped = tf_keras.layers.Dropout(0.5, seed=3, force_generator=True)(x, training=True)
    tf_keras.Model(x, dropped).save(str(folder))
    return each([STEPS[0]] * 3)


@model
def keras2_lookups_and_metric(folder):
    x = tf_keras.Input((), dtype="string", name="x")
    ids = tf_keras.layers.StringLookup(vocabulary=vocabulary(folder), num_oov_indices=2)(x)
    back = tf_keras.layers.StringLookup(vocabulary=["a", "b", "c", "d"], invert=True)(ids)
    rows = tf_keras.layers.Embedding(5, 3)(ids)
    net = tf_keras.Model(x, {"rows": rows, "back": back})
    net.add_metric(tf.reduce_mean(rows), name="mean")
    net.save(str(folder))
    return each([WORDS, WORDS[::-1]])


@model
def saved_twice(folder):
    lines = tf.lookup.TextFileInitializer(vocabulary(folder), tf.string, -2, tf.int64, -1)
    inner = holding(
        words=tf.lookup.StaticVocabularyTable(lines, 3),
        seen=tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0),
    )
    inner.seen.insert(["tea"], tf.constant([5], tf.int64))

    def count(x):
        inner.seen.insert(x, inner.seen.lookup(x) + 1)
        return {"ids": inner.words.lookup(x), "seen": inner.seen.lookup(x)}

    inner.count = tf.function(count, input_signature=[tf.TensorSpec([4], tf.string)])
    tf.saved_model.save(inner, f"{folder}_inner")
    loaded = tf.saved_model.load(f"{folder}_inner")
    serve = lambda x: loaded.count(x)  # noqa: E731
    return save(folder, holding(inner=loaded), each([WORDS] * 3), serving_default=serve)


@model
def dense_table(folder):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, [0.0, 1.0], -1, -2, 16)
    table.insert(tf.constant([1, 2, 3], tf.int64), [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    table.erase(tf.constant([2], tf.int64))

    def serve(x):
        found = table.lookup(x)
        table.insert(x, found + 1)
        table.erase(x[:1])
        return {"found": found, "size": table.size()}

    keys = [np.array(row, np.int64) for row in ([1, 2, 3], [3, 1, 2], [9, 3, 2])]
    return save(folder, holding(table=table), each(keys), serving_default=serve)


@model
def signatures_share_state(folder):
    weights, steps = tf.Variable(np.ones((4, 2), "f")), tf.Variable(0)
    names = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, -1)

    def train(x):
        weights.assign_sub(0.1 * tf.reduce_mean(x) * weights)
        names.insert([steps], [steps * 7])
        return {"steps": steps.assign_add(1)}

    def serve(x):
        return {"y": x @ weights, "found": names.lookup(tf.range(3))}

    requests = each(STEPS[:1]) + each(STEPS[:2], "train") + each(STEPS[:1])
    holder = holding(weights=weights, steps=steps, names=names)
    return save(folder, holder, requests, serving_default=serve, train=train)


@model
def writes_in_loops_and_branches(folder):
    buffer, last, before = tf.Variable(tf.zeros([5, 4])), tf.Variable(0.0), tf.Variable(0.0)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([0, 1], [2.0, 3.0]), 1.0)

    def serve(x):
        old = before + 0
        before.assign(last)
        last.assign(x[0, 0, 0])
        for i in tf.range(3):
            if x[0, i, 0] > 0:
                buffer.scatter_nd_add([[i]], x[1, i : i + 1] * table.lookup(i))
            else:
                buffer[i + 1].assign(x[0, i])
        return {"buffer": buffer + 0, "old": old}

    holder = holding(buffer=buffer, last=last, before=before, table=table)
    return save(folder, holder, each(STEPS), serving_default=serve)


@model
def asset_read_as_a_file(folder):
    asset = tf.saved_model.Asset(vocabulary(folder, b"hello"))
    serve = lambda x: {"x": tf.io.read_file(asset) + x}  # noqa: E731
    return save(folder, holding(asset=asset), each([WORDS]), serving_default=serve)


@model
def unknown_op_in_a_loop(folder):
    scale = tf.Variable(2.0)

    def serve(x):
        for _ in tf.range(2):
            x = tf.linalg.qr(x * scale).r
        return {"y": tf.linalg.svd(x)[0]}

    return save(folder, holding(scale=scale), each(STEPS[:1]), serving_default=serve)


def save_session(folder, inputs, outputs, as_text=False):
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            {"serving_default": v1.saved_model.predict_signature_def(inputs, outputs)},
            v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=tf.group(v1.local_variables_initializer(), v1.tables_initializer()),
        )
        builder.save(as_text)


@model
def reference_variables(folder):
    with tf.Graph().as_default():
        x = v1.placeholder(tf.float32, [2, 3, 4], "x")
        total = v1.Variable(tf.ones([3, 4]), use_resource=False)
        calls = v1.Variable(5, use_resource=False, collections=[v1.GraphKeys.LOCAL_VARIABLES])
        with tf.control_dependencies([v1.scatter_add(total, [0, 0], x[:, 0])]):
            y = tf.identity(total) * 2
        save_session(folder, {"x": x}, {"y": y, "calls": v1.assign_add(calls, 1)})
    return each(STEPS)


@model
def columns_in_a_text_model(folder):
    with tf.Graph().as_default():
        path = vocabulary(folder, b"tea,1.5\r\nmilk, -2e1\r\ntea,1.5\r\n")
        columns = v1.lookup.TextFileInitializer(path, tf.string, 0, tf.float32, 1, delimiter=",")
        x = v1.placeholder(tf.string, [None], "x")
        y = v1.lookup.StaticHashTable(columns, 0.0).lookup(x)
        save_session(folder, {"x": x}, {"y": y}, as_text=True)
    return each([WORDS] * 2)


@model
def tensorflow_1_inside_tensorflow_2(folder):
    """As with a module from TensorFlow Hub, or a transform from TFX."""
    with tf.Graph().as_default():
        words = v1.lookup.TextFileInitializer(vocabulary(folder), tf.string, -2, tf.int64, -1)
        x = v1.placeholder(tf.string, [None], "x")
        ids = v1.lookup.StaticVocabularyTable(words, 2).lookup(x)
        rows = v1.get_variable("rows", [5, 3], use_resource=True)
        save_session(f"{folder}_inner", {"x": x}, {"y": tf.gather(rows, ids)})
    inner = tf.saved_model.load(f"{folder}_inner")
    call = inner.signatures["serving_default"]

    def serve(x):
        one_by_one = tf.map_fn(lambda word: call(x=word[None])["y"], x, tf.float32)
        return {"all": call(x=x)["y"], "one_by_one": one_by_one}

    return save(folder, holding(inner=inner), each([WORDS] * 2), serving_default=serve)


@model
def state_in_frames(folder):
    v1.disable_control_flow_v2()
    with tf.Graph().as_default():
        x = v1.placeholder(tf.float32, [2, 3, 4], "x")
        entries = v1.lookup.KeyValueTensorInitializer([0, 1], [2.0, 3.0])
        table = v1.lookup.StaticHashTable(entries, 1.0)
        total = v1.Variable(1.0, use_resource=False)

        def turn(i, _):
            step = table.lookup(i) * x[0, i, 0]
            return i + 1, tf.cond(step > 0, lambda: v1.assign_add(total, step) * 1, lambda: -step)

        _, y = tf.while_loop(lambda i, _: i < 3, turn, [0, 0.0], parallel_iterations=1)
        with tf.control_dependencies([y]):
            last = tf.identity(total)
        save_session(folder, {"x": x}, {"y": y, "total": last})
    v1.enable_control_flow_v2()
    return each(STEPS)
