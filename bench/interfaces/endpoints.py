"""The HTTP endpoints that take a graph, a model or tensors."""

import gzip
import json
from collections.abc import Callable
from dataclasses import replace

from bench.case import Case
from bench.interfaces import Jobs
from bench.service import BINARY_OUTPUT, Request, Server, execution, spec_of, upload
from bench.suites.rewriting import PIPELINE
from bench.tensors import Json, describe
from bench.wire import FLOAT, node, number


def timer(server: Server, request: Request, **headers: str) -> Callable[[], float]:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    request = replace(request, headers=request.headers | named)
    return lambda: server.send(request).round_trip_ms


def with_json(method: str, path: str, body: Json) -> Request:
    return Request(method, path, json.dumps(body).encode(), {"Content-Type": "application/json"})


def on_uploads(server: Server, case: Case) -> Jobs:
    """The verbs, each given the file in its request."""
    graph, spec = case.graph.read_bytes(), spec_of(case)
    names = {"outputs": list(case.outputs)}
    once = upload("/v1/execute", graph, names | BINARY_OUTPUT, case.inputs)
    case.check(server.send(once).tensors())
    yield "execute", timer(server, once)
    yield "fuse", timer(server, upload("/v1/fuse", graph, spec))
    dry_run = upload("/v1/fuse", graph, spec | {"shapes": "dry_run"})
    yield "fuse with a dry run", timer(server, dry_run)
    clusters = upload("/v1/fuse", graph, spec | {"op_types": ["Conv2D", "MatMul", "BiasAdd"]})
    yield "fuse by op types", timer(server, clusters)
    fused = upload("/v1/execute", server.send(clusters).body, names | BINARY_OUTPUT, case.inputs)
    case.check(server.send(fused).tensors())
    yield "execute those clusters", timer(server, fused)
    pipeline = upload("/v1/transform", graph, spec | {"transforms": PIPELINE})
    yield "transform", timer(server, pipeline)
    yield "optimize", timer(server, upload("/v1/optimize", graph, spec))
    quantize = upload("/v1/quantize", graph, names, case.inputs)
    yield "quantize", timer(server, quantize)
    quantized = upload("/v1/execute", server.send(quantize).body, names, case.inputs)
    yield "execute the quantized graph", timer(server, quantized)
    inspect = upload("/v1/inspect", graph, spec)
    yield "inspect", timer(server, inspect)
    yield "inspect as SVG", timer(server, inspect, Accept="image/svg+xml")
    yield "compare", timer(server, upload("/v1/compare", graph, names, case.inputs, other=graph))
    sort = upload("/v1/transform", graph, spec | {"transforms": "sort_by_execution_order"})
    yield "write a text GraphDef", timer(server, sort, Accept="text/plain")
    text = server.send(replace(sort, headers=sort.headers | {"Accept": "text/plain"})).body
    yield "inspect a text GraphDef", timer(server, upload("/v1/inspect", text, spec))


def storing_anew(server: Server, graph: bytes) -> Jobs:
    request = upload("/v1/graphs", graph, {})

    def store_and_delete() -> tuple[float, float]:
        stored = server.send(request)
        deleted = server.send(Request("DELETE", f"/v1/graphs/{stored.json()['id']}"))
        return stored.round_trip_ms, deleted.round_trip_ms

    yield "POST /v1/graphs", lambda: store_and_delete()[0]
    yield "DELETE /v1/graphs/{id}", lambda: store_and_delete()[1]


def on_the_store(server: Server, case: Case) -> Jobs:
    """Storing the graph and naming it, and then using it by its id."""
    graph = case.graph.read_bytes()
    yield from storing_anew(server, graph)
    graph_id = server.store(graph)
    yield "GET /v1/graphs/{id}", timer(server, Request("GET", f"/v1/graphs/{graph_id}"))
    request = execution(graph_id, case)
    case.check(server.send(request).tensors())
    yield "execute, stored", timer(server, request)
    yield "execute with a profile", timer(server, execution(graph_id, case, {"profile": True}))
    model = {"graph": graph_id, "outputs": list(case.outputs)}
    yield "PUT /v1/models/{name}", timer(server, with_json("PUT", "/v1/models/m", model))
    for path in ("/v1/models/m", "/v1/models/m/metadata", "/v2/models/m", "/v2/models/m/config"):
        yield f"GET {path.replace('s/m', 's/{name}')}", timer(server, Request("GET", path))
    server.send(Request("DELETE", "/v1/models/m"))
    server.forget(graph_id)


def on_tensors(server: Server, case: Case) -> Jobs:
    """Each form in which a case's one input and its outputs can travel."""
    ((name, array),) = case.inputs.items()
    graph_id = server.store(case.graph.read_bytes())
    server.send(with_json("PUT", "/v1/models/m", {"graph": graph_id}))
    binary = execution(graph_id, case)
    case.check(server.send(binary).tensors())
    yield "execute, binary", timer(server, binary)
    files = upload("/v1/execute", None, {"graph": graph_id}, case.inputs)
    yield "execute, .npy", timer(server, files, Accept="application/x-npy")
    tensors: Json = {"inputs": [describe(name, array) | {"data": array.ravel().tolist()}]}
    plain = with_json("POST", "/v1/execute", tensors | {"graph": graph_id})
    yield "execute, JSON", timer(server, plain)
    yield "infer, JSON", timer(server, with_json("POST", "/v2/models/m/infer", tensors))
    infer = replace(binary, path="/v2/models/m/infer")
    yield "infer, binary", timer(server, infer)
    packed = replace(infer, body=gzip.compress(infer.body or b"", 1))
    yield "infer, gzip", timer(server, packed, Content_Encoding="gzip", Accept_Encoding="gzip")
    for form, key in (("rows", "instances"), ("columns", "inputs")):
        request = with_json("POST", "/v1/models/m:predict", {key: array.tolist()})
        yield f"predict, {form}", timer(server, request)
    server.send(Request("DELETE", "/v1/models/m"))


def on_lists(server: Server, count: int) -> Jobs:
    """What lists the server's contents, with `count` graphs and models in the store."""
    for index in range(count):
        graph = node("x", "Placeholder", [], dtype=number(6, FLOAT)) + node(
            f"y{index}", "Neg", ["x"], T=number(6, FLOAT)
        )
        server.send(replace(upload(f"/v1/models/m{index}", graph, {}), method="PUT"))
    lists = ("/v1/graphs", "/v1/models", "/v1/ops", "/v1/transforms", "/v1/executors")
    for path in (*lists, "/v2", "/v2/health/ready", "/metrics", "/openapi.json", "/"):
        yield f"GET {path}", timer(server, Request("GET", path))
    yield "POST /v2/repository/index", timer(server, with_json("POST", "/v2/repository/index", {}))
    yield from storing_anew(server, node("nothing", "NoOp", []))
