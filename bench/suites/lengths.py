"""What a sequence length costs the first time that it is seen, beside a later run at it."""

import statistics
from collections import defaultdict
from contextlib import closing
from dataclasses import replace

import numpy as np

from bench.case import Case
from bench.context import Context
from bench.models.catalog import MODELS
from bench.report import Table, percent
from bench.service import Client, Server, execution

GROUPS = ((4, 8), (9, 16), (17, 32), (33, 64), (65, 127))  # Of lengths, both ends included.
LENGTHS = range(GROUPS[0][0], GROUPS[-1][1] + 1)


def shortened(model: Case, length: int, padded: bool = False) -> Case:
    ((name, ids),) = model.inputs.items()
    padding = ids.shape[1] - length if padded else 0
    return replace(model, inputs={name: np.pad(ids[:, :length], ((0, 0), (0, padding)))})


def measure(server: Server, model: Case, rounds: int) -> tuple[dict[int, float], dict[int, float]]:
    """The median milliseconds of the first and of the second run at each length."""
    first, second = defaultdict(list), defaultdict(list)
    rng = np.random.default_rng(0)
    for _ in range(rounds):
        graph_id = server.store(model.graph.read_bytes())
        with closing(Client(server.port)) as client:
            model.check(client.send(execution(graph_id, model)).tensors())
            for length in map(int, rng.permutation(LENGTHS)):
                request = execution(graph_id, shortened(model, length))
                first[length].append(client.send(request).compute_ms())
                reply = client.send(request)
                second[length].append(reply.compute_ms())
            # Padding is masked out, so the full length gives the same answer.
            padded = client.send(execution(graph_id, shortened(model, length, padded=True)))
            replace(model, outputs=padded.tensors()).check(reply.tensors())
        server.forget(graph_id)
    return (
        {length: statistics.median(times) for length, times in first.items()},
        {length: statistics.median(times) for length, times in second.items()},
    )


def run(context: Context) -> None:
    for model in context.models(["minilm"]):
        entry = MODELS[model.name]
        if not entry.repository or len(entry.shape) > 1:  # Only the trained text models mask.
            continue
        table = Table(f"New lengths of {model.name}, mean ms", means=False)
        with context.attempt("graphfuse", model.name), context.server() as server:
            first, second = measure(server, model, context.rounds)
            for least, most in (*GROUPS, (LENGTHS[0], LENGTHS[-1])):
                lengths = range(least, most + 1)
                running = statistics.mean(second[length] for length in lengths)
                planning = statistics.mean(first[length] for length in lengths) - running
                row = f"{least} to {most} tokens"
                table.add(row, {"run": running, "plan": planning})
                table.add(row, {"plan / run": planning / running}, percent)
        table.print()
