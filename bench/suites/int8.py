"""Latency of quantized models at batch 1, beside the peers in int8, and beside fp32."""

from contextlib import closing

from bench.context import Context, with_calibration
from bench.engines.contest import Contest
from bench.engines.registry import ENGINES, is_ours
from bench.latency import add_details
from bench.models.catalog import QUANTIZED
from bench.report import Table, ratio, times

OURS = "graphfuse-int8"


def run(context: Context) -> None:
    usual = [OURS, "openvino-int8", "onnxruntime-int8", "litert-int8", "graphfuse", "openvino"]
    engines = context.engines(usual, [OURS, "openvino-int8"])
    table = Table("Eight-bit latency, median ms")
    details = Table("Error, in int8 as a share of the rms (and each peer's setting)", means=False)
    with closing(Contest(context, engines)) as contest:
        for case in context.models(QUANTIZED):
            results = contest.run(with_calibration(case))
            figures = {engine: result.compute_ms for engine, result in results.items()}
            table.add(case.name, {engine: figures.get(engine) for engine in engines})
            for kind, quantized in (("int8", True), ("fp32", False)):
                peers = [
                    figure
                    for engine, figure in figures.items()
                    if not is_ours(engine) and ENGINES[engine].quantized == quantized
                ]
                lead = ratio(min(peers, default=None), figures.get(OURS))
                table.add(case.name, {f"vs best {kind}": lead}, times)
            gain = ratio(figures.get("graphfuse"), figures.get(OURS))
            table.add(case.name, {"vs our fp32": gain}, times)
            add_details(details, case.name, results)
    table.print()
    details.print()
