"""The subcommands, each from the start of its process to the end."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bench.case import Case
from bench.interfaces import Jobs
from bench.service import ServiceError
from bench.suites.rewriting import PIPELINE


def timer(*command: str | Path) -> Callable[[], float]:
    def run() -> float:
        start = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if done.returncode:
            raise ServiceError(f"{command[1]}: {done.stderr.decode(errors='replace')}")
        return (time.perf_counter() - start) * 1e3

    return run


def on_files(binary: Path, case: Case) -> Jobs:
    (array,), (output_name,) = case.inputs.values(), case.outputs
    with TemporaryDirectory(prefix="graphfuse-bench-") as name:
        given, result, graph = (Path(name, file) for file in ("in.npy", "out.npy", "out.pb"))
        np.save(given, array)
        common = (case.graph, "--outputs", output_name)
        yield "run", timer(binary, "run", *common, given, "-o", result)
        case.check({output_name: np.load(result)})
        yield "fuse", timer(binary, "fuse", *common, given, "-o", graph)
        pipeline = ("--transforms", PIPELINE, "--inputs", *case.inputs)
        yield "transform", timer(binary, "transform", *common, *pipeline, "-o", graph)
        yield "optimize", timer(binary, "optimize", *common, "-o", graph)
        yield "quantize", timer(binary, "quantize", *common, given, "-o", graph)
        yield "summarize", timer(binary, "summarize", case.graph)
        yield "compare", timer(binary, "compare", *common, case.graph, given)
