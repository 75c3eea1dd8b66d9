"""Latency of every case under --cases, beside TensorFlow and LiteRT."""

from argparse import ArgumentParser
from pathlib import Path

from bench.case import Case
from bench.context import ROOT, Context
from bench.latency import compare_latency


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cases",
        type=Path,
        default=ROOT.parent / "shared/cases/models",
        help="for trained and accuracy: a folder of cases; default: ../shared/cases/models",
    )


def cases_of(context: Context) -> list[Case]:
    folders = sorted(file.parent for file in context.options.cases.rglob("case.json"))
    wanted = context.options.models
    return [Case.load(folder) for folder in folders if not wanted or folder.name in wanted]


def run(context: Context) -> None:
    cases = cases_of(context)
    if not cases:
        context.notes.append(f"trained: skipped, as no case under {context.options.cases} matches")
        return
    engines = ["graphfuse", "tensorflow", "litert"]
    compare_latency(context, "Trained models", cases, context.engines(engines, engines))
