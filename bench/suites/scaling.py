"""How the time to fuse grows from 100,000 to a million nodes."""

from statistics import median

from bench.case import WrongOutputError
from bench.context import Context
from bench.report import Table, progress, times
from bench.service import Request, count_clusters, upload
from bench.wire import FLOAT, node, number

SIZES = (100_000, 1_000_000)
CLUSTER_SIZE = 50


def link(index: int, op: str, inputs: list[int]) -> bytes:
    return node(f"n{index}", op, [f"n{source}" for source in inputs], T=number(6, FLOAT))


def fuse_request(size: int) -> Request:
    """A chain with skip edges, which an unselected Tanh cuts into clusters."""
    nodes = [node("n0", "Placeholder", [], dtype=number(6, FLOAT))]
    for index in range(1, size):
        if index % CLUSTER_SIZE == 0:
            nodes.append(link(index, "Tanh", [index - 1]))
        elif index % 2:
            nodes.append(link(index, "Relu", [index - 1]))
        else:
            nodes.append(link(index, "Add", [index - 1, max(0, index - 7)]))
    spec = {
        "inputs": [{"name": "n0", "datatype": "FP32", "shape": [1, 8]}],
        "outputs": [f"n{size - 1}"],
        "op_types": ["Relu", "Add"],
    }
    return upload("/v1/fuse", b"".join(nodes), spec)


def run(context: Context) -> None:
    progress("fusing large graphs")
    requests = {size: fuse_request(size) for size in SIZES}
    timings: dict[int, list[float]] = {size: [] for size in SIZES}
    with context.attempt("graphfuse", "large graphs"), context.server() as server:
        for _ in range(context.rounds):
            for size, request in requests.items():
                reply = server.send(request)
                clusters, fewest = count_clusters(reply.body), size // CLUSTER_SIZE
                if clusters != fewest:
                    raise WrongOutputError(f"{size} nodes gave {clusters} clusters, not {fewest}")
                timings[size].append(reply.round_trip_ms)
        table = Table("Fusing by op types, median ms", means=False)
        for size in SIZES:
            row, milliseconds = f"{size:,} nodes", median(timings[size])
            table.add(row, {"clusters": size // CLUSTER_SIZE, "graphfuse": milliseconds})
            table.add(row, {"growth": milliseconds / median(timings[SIZES[0]])}, times)
        table.print()
