"""Latency of single ops of every family, small and large, beside TensorFlow and LiteRT."""

import tempfile
from pathlib import Path

from bench.context import Context
from bench.isolation import call_isolated
from bench.latency import compare_latency

SIDES = {"Small": 32, "Large": 1024}


def run(context: Context) -> None:
    engines = context.engines(["graphfuse", "tensorflow", "litert"], ["graphfuse", "tensorflow"])
    with tempfile.TemporaryDirectory(prefix="graphfuse-bench-") as folder:
        for size, side in SIDES.items():
            arguments = (context.options.models, side, Path(folder))
            cases = call_isolated("bench.models.single_ops", "build_all", *arguments)
            if cases:
                compare_latency(context, f"{size} single ops", cases, engines)
