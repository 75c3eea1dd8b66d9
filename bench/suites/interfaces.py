"""Every endpoint and subcommand, on small and large graphs, tensors and stores."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.case import Case
from bench.context import Context
from bench.interfaces import Jobs, commands, endpoints
from bench.isolation import IsolatedModule
from bench.models import synthetic
from bench.report import Table, progress, ratio, times

NODES = (10_000, 100_000)
ELEMENTS = (10, 100_000, 1_000_000)
ENTRIES = (100, 1000)
MODELS = ("mobilenet_v2", "resnet_50")
COUNTERPARTS = ("inspect", "optimize", "execute")
PATIENCE_SECONDS = 2  # A job that has taken this long is not repeated.

Figures = dict[str, dict[str, float]]  # By subject, then by job.


def best_times(context: Context, subject: str, jobs: Jobs) -> dict[str, float]:
    progress(subject)
    best = {}
    with context.attempt("graphfuse", subject):
        for name, job in jobs:
            end = time.monotonic() + PATIENCE_SECONDS
            best[name] = min(job() for _ in range(context.rounds) if time.monotonic() < end)
    return best


def show(title: str, figures: Figures, growths: Sequence[tuple[str, str]]) -> None:
    """A column for each subject, and for each pair of which the second is ten times the first."""
    table = Table(f"{title}, best ms", means=False)
    for subject, best in figures.items():
        for job, milliseconds in best.items():
            table.add(job, {subject: milliseconds})
    for small, large in growths:
        for job, milliseconds in figures[large].items():
            growth = ratio(milliseconds, figures[small].get(job))
            table.add(job, {f"growth to {large}": growth}, times)
    table.print()


def measure(context: Context, cases: Sequence[Case], jobs: Callable[[Case], Jobs]) -> Figures:
    return {case.name: best_times(context, case.name, jobs(case)) for case in cases}


def beside_tensorflow(
    context: Context, cases: Sequence[Case], ours: Mapping[str, Mapping[str, float]]
) -> None:
    table = Table("Uploads beside TensorFlow 2, in times as fast")
    with closing(IsolatedModule("bench.interfaces.counterparts")) as tensorflow:
        for case in cases:
            jobs = (
                (verb, partial(tensorflow.call, "milliseconds", verb, case))
                for verb in COUNTERPARTS
            )
            for verb, theirs in best_times(context, f"TensorFlow on {case.name}", jobs).items():
                table.add(case.name, {verb: ratio(theirs, ours[case.name].get(verb))}, times)
    table.print()


def time_graphs(context: Context, folder: Path) -> None:
    deep, wide = (
        [make(size, folder) for size in NODES] for make in (synthetic.deep, synthetic.wide)
    )
    tiny, models = synthetic.deep(10, folder), context.models(MODELS)
    cases = [tiny, *deep, *wide, *models]
    growths = [(small.name, large.name) for small, large in (deep, wide)]
    with context.server() as server:
        uploads = measure(context, cases, partial(endpoints.on_uploads, server))
        show("Endpoints on an uploaded graph", uploads, growths)
        stored = measure(context, cases, partial(endpoints.on_the_store, server))
        show("Endpoints on a stored graph", stored, growths)
    files = measure(context, cases, partial(commands.on_files, context.binary))
    show("Subcommands", files, growths)
    if "tensorflow" in context.engines(["tensorflow"], []):
        beside_tensorflow(context, [tiny, deep[0], wide[0], *models], uploads)


def run(context: Context) -> None:
    with TemporaryDirectory(prefix="graphfuse-bench-") as folder:
        time_graphs(context, Path(folder))
        cases = [synthetic.negation(size, Path(folder)) for size in ELEMENTS]
        with context.server() as server:
            forms = measure(context, cases, partial(endpoints.on_tensors, server))
        show("Tensors there and back", forms, [(cases[1].name, cases[2].name)])
    lists: Figures = {}
    for count in ENTRIES:
        with context.server() as server:
            subject = f"{count} models"
            lists[subject] = best_times(context, subject, endpoints.on_lists(server, count))
    small, large = lists
    show("Lists", lists, [(small, large)])
