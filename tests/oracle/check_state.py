"""Holds a running server to TensorFlow 2 on the SavedModels of stateful_models.py.

python check_state.py http://127.0.0.1:8080 [MODEL...]

A named model must answer a series of requests as one TensorFlow session does, and /v1/execute as a
fresh one. Each exported graph must do the same when its state is passed along, in TensorFlow and on
the server. A model that the server cannot run must still come back as a graph that TensorFlow runs.
"""

import base64
import json
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import tensorflow as tf
from check_saved_models import archive, post
from stateful_models import MODELS

v1 = tf.compat.v1
DEPLOYMENT = "strip_unused_nodes remove_nodes(op=Identity) fold_constants merge_duplicate_nodes"
EXPORTS = [("optimize", {}), ("transform", {"transforms": DEPLOYMENT}), ("fuse", {})]


def answers(folder, requests):
    """As TensorFlow Serving gives them, or Python for what only its loader can restore."""
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            signatures = v1.saved_model.load(session, ["serve"], str(folder)).signature_def
            return [
                session.run(
                    {key: info.name for key, info in signatures[name].outputs.items()},
                    {signatures[name].inputs[key].name: value for key, value in inputs.items()},
                )
                for name, inputs in requests
            ]
    except tf.errors.FailedPreconditionError:
        loaded = tf.saved_model.load(str(folder))
        return [
            {key: value.numpy() for key, value in loaded.signatures[name](**inputs).items()}
            for name, inputs in requests
        ]


def plain(value):
    value = np.asarray(value)
    return (np.char.decode(value.astype("S")) if value.dtype.kind in "OS" else value).tolist()


def compare(what, got, expected):
    for key, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(got[key], value, 1e-4, 1e-5, err_msg=f"{what}: {key}")
        else:
            assert plain(got[key]) == plain(value), f"{what}: {key} is {got[key]}, not {value}"


def execute(url, spec, inputs):
    tensors = [{"name": k, "shape": np.shape(v), "data": plain(v)} for k, v in inputs.items()]
    reply = json.loads(post(url + "/v1/execute", dict(spec, inputs=tensors)))
    return {t["name"]: np.reshape(t["data"], t["shape"]) for t in reply["outputs"]}


def delete(url):
    urllib.request.urlopen(urllib.request.Request(url, method="DELETE")).close()


def check_named(url, name, graph, requests, expected):
    model = f"{url}/v1/models/{name}"
    body, headers = json.dumps({"graph": graph}).encode(), {"Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(model, body, headers, method="PUT")).close()
    try:
        for turn, ((key, inputs), wanted) in enumerate(zip(requests, expected, strict=True)):
            spec = {"signature_name": key, "inputs": {k: plain(v) for k, v in inputs.items()}}
            got = json.loads(post(model + ":predict", spec))["outputs"]
            compare(
                f"request {turn}", got if len(wanted) > 1 else dict.fromkeys(wanted, got), wanted
            )
    finally:
        delete(model)


def check_stored(url, graph, requests, expected):
    """For a model whose only state is its random generators."""
    stored = json.loads(post(url + "/v1/graphs", {"graph": graph}))["id"]
    try:
        for (_, inputs), wanted in zip(requests, expected, strict=True):
            compare("stored", execute(url, {"graph": stored}, inputs), wanted)
    finally:
        delete(f"{url}/v1/graphs/{stored}")


def check_export(what, run, graph, requests, expected):
    """`run` takes feeds and the names of fetches."""
    names = {node.name for node in graph.node}
    states = [name for name in names if name.startswith("state/") and name + "/next" in names]
    state = {}
    for turn, ((_, inputs), wanted) in enumerate(zip(requests, expected, strict=True)):
        nodes = {key: key + "/as_output" if key in inputs else key for key in wanted}
        got = run({**inputs, **state}, [*nodes.values(), *(name + "/next" for name in states)])
        compare(f"{what}, request {turn}", {key: got[nodes[key]] for key in wanted}, wanted)
        state = {name: got[name + "/next"] for name in states}


def check_in_tensorflow(verb, graph, requests, expected):
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(graph, name="")

        def run(feeds, fetches):
            return session.run(
                {name: name + ":0" for name in fetches}, {k + ":0": v for k, v in feeds.items()}
            )

        check_export(f"{verb} in TensorFlow", run, graph, requests, expected)
        check_export(f"{verb} in TensorFlow again", run, graph, requests[:1], expected[:1])


def check_as_function(verb, graph, requests, expected):
    """The other way in which TensorFlow 2 runs a GraphDef."""
    whole = v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), [])

    def run(feeds, fetches):
        function = whole.prune([k + ":0" for k in feeds], {name: name + ":0" for name in fetches})
        function(*map(tf.constant, feeds.values()))
        return {k: v.numpy() for k, v in function(*map(tf.constant, feeds.values())).items()}

    check_export(f"{verb} as a function", run, graph, requests[:2], expected[:2])


def check(url, folder):
    requests = MODELS[folder.name](folder)
    graph = archive(folder)
    usual = [request for request in requests if request[0] == "serving_default"]
    expected = answers(folder, usual)
    can_run = json.loads(post(url + "/v1/inspect", {"graph": graph}))["can_run"]
    assert can_run != folder.name.startswith("unknown_op"), "inspect is wrong about running it"
    if can_run:
        for _ in range(2):
            compare("execute", execute(url, {"graph": graph}, usual[0][1]), expected[0])
        check_named(url, folder.name, graph, requests, answers(folder, requests))
    if "dropout" in folder.name:
        check_stored(url, graph, usual, expected)
    for verb, spec in EXPORTS:
        file = post(f"{url}/v1/{verb}", dict(spec, graph=graph))
        exported, inline = v1.GraphDef.FromString(file), {"base64": base64.b64encode(file).decode()}

        def run(feeds, fetches, inline=inline):
            return execute(url, {"graph": inline, "outputs": fetches}, feeds)

        if can_run:
            check_export(verb, run, exported, usual, expected)
        if "dropout" in folder.name:
            check_stored(url, inline, usual, expected)
        # Functions would clash with those of the same names that built the model in this process.
        if verb == "optimize" and not exported.library.function:
            check_as_function(verb, exported, usual, expected)
        if verb == "transform":  # An exported graph may be exported again.
            file = post(f"{url}/v1/{verb}", dict(spec, graph=inline))
            check_in_tensorflow("second " + verb, v1.GraphDef.FromString(file), usual, expected)
        if verb != "fuse":  # TensorFlow 2 has no op for fused nodes.
            check_in_tensorflow(verb, exported, usual, expected)


def main(url, *names):
    failures = 0
    for name in names or MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check(url, Path(scratch, name))
                print("ok  ", name)
            except (urllib.error.HTTPError, AssertionError, ValueError, tf.errors.OpError) as error:
                print("FAIL", name, error.read() if hasattr(error, "read") else error)
                failures += 1
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
