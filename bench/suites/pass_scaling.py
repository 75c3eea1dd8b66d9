"""How each transform's and optimizer's time grows from 20,000 to 200,000 nodes."""

from collections.abc import Iterator
from dataclasses import replace

from bench.context import Context
from bench.report import Table, progress, times
from bench.service import Request, upload
from bench.wire import BOOL, FLOAT, INT32, constant, field, node, number

SIZES = (20_000, 200_000)
NODES_A_BLOCK = 25
PARAMETERS = {
    "remove_nodes": "(op=Identity)",
    "remove_attribute": "(attribute_name=T)",
    "rename_attribute": "(old_attribute_name=T, new_attribute_name=U)",
    "rename_op": "(old_op_name=Neg, new_op_name=Abs)",
    "set_device": '(device="/cpu:0")',
}
# These need a choice of executor, or a log, to do anything.
LEFT_OUT = ("remote_graph", "hexagon", "freeze_")


def block(index: int) -> Iterator[bytes]:
    """Something for every pass: a padded layer, batch norm twice, duplicates and a dead branch."""

    def op(name: str, kind: str, inputs: str, **attributes: bytes) -> bytes:
        sources = [i if i in ("x", "yes") else f"{index}/{i}" for i in inputs.split()]
        sources = [f"{index - 1}/out" if i.endswith("/in") else i for i in sources]
        return node(f"{index}/{name}", kind, sources, T=number(6, FLOAT), **attributes)

    two = number(3, 2)
    yield constant(f"{index}/w", FLOAT, (3, 3, 2, 2), [index + i for i in range(36)])
    yield constant(f"{index}/v", FLOAT, (2,), (1, index))
    yield constant(f"{index}/pads", INT32, (4, 2), (0, 0, 1, 1, 1, 1, 0, 0))
    yield constant(f"{index}/axis", INT32, (), (0,))
    yield op("read", "Identity", "w")
    yield op("root", "Rsqrt", "v")
    yield op("pad", "MirrorPad", "in pads", mode=field(2, b"REFLECT"))
    strides = field(1, field(3, bytes([1, 1, 1, 1])))
    yield op("conv", "Conv2D", "pad read", strides=strides, padding=field(2, b"VALID"))
    yield op("scale", "Mul", "conv root")
    yield op("shift", "Add", "scale v")
    yield op("norm", "FusedBatchNorm", "shift v v v v", is_training=number(5, 0))
    yield op("left", "Relu", "norm")
    yield op("right", "Relu", "norm")
    yield op("sum", "Add", "left right")
    yield op("minus", "Neg", "sum")
    yield op("plus", "Neg", "minus")
    yield op("switch", "Switch", "plus yes")
    yield op("dead", "Tanh", "switch")
    yield op("live", "Identity", "switch:1")
    yield op("merge", "Merge", "dead live", N=two)
    yield op("joined", "ConcatV2", "merge merge axis", N=two)
    yield op("shape", "Shape", "merge")
    yield op("same", "Reshape", "merge shape")
    yield op("skip", "Add", "same x")
    yield op("out", "Identity", "skip")


def graph(size: int) -> tuple[bytes, list[str]]:
    """The graph and its outputs, one of which waits for a node of every block."""
    blocks = range(1, size // NODES_A_BLOCK + 1)
    nodes = [
        node("x", "Placeholder", [], dtype=number(6, FLOAT)),
        node("0/out", "Identity", ["x"], T=number(6, FLOAT)),
        constant("yes", BOOL, (), (True,)),
        *(piece for index in blocks for piece in block(index)),
        node("done", "NoOp", [f"^{index}/{name}" for index in blocks for name in ("read", "out")]),
    ]
    return b"".join(nodes), [f"{blocks[-1]}/out", "done"]


def run(context: Context) -> None:
    graphs = {size: graph(size) for size in SIZES}
    table = Table("One pass, best ms without reading and writing", means=False)
    inputs = [{"name": "x", "datatype": "FP32", "shape": [1, 4, 4, 2]}]
    with context.attempt("graphfuse", "large graphs"), context.server() as server:
        for entry in server.send(Request("GET", "/v1/transforms")).json()["transforms"]:
            name = entry["name"]
            if entry["summary"].startswith("Skipped") or any(part in name for part in LEFT_OUT):
                continue
            progress(name)
            best = {}
            for size, (content, outputs) in graphs.items():
                transforms = name + PARAMETERS.get(name, "")
                spec = {"inputs": inputs, "outputs": outputs, "transforms": transforms}
                request = upload("/v1/transform", content, spec)
                request = replace(request, headers=request.headers | {"Accept": "application/json"})
                reports = (server.send(request).json() for _ in range(context.rounds))
                best[size] = min(report["passes"][0]["milliseconds"] for report in reports)
                table.add(name, {f"{size:,} nodes": best[size]})
            table.add(name, {"growth": best[SIZES[1]] / max(best[SIZES[0]], 1e-3)}, times)
        table.print()
