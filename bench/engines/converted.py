"""The files that peers start from, converted from a case's GraphDef once and then cached."""

import hashlib
import pickle
from pathlib import Path

from bench.case import Case
from bench.isolation import call_isolated
from bench.service import spec_of


def converted_file(cache: Path, case: Case, extension: str, calibrated: bool = False) -> Path:
    """The case in the format of that extension; see the `convert_to_*` of bench/graphdefs.py."""
    with case.graph.open("rb") as graph:
        key = hashlib.file_digest(graph, "sha256")
    key.update(repr(spec_of(case)).encode())
    if calibrated:
        key.update(pickle.dumps(case.calibration))
    file = cache / f".{extension}" / f"{case.name}-{key.hexdigest()[:16]}.{extension}"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")
        samples = [case.calibration] if calibrated else []
        call_isolated("bench.graphdefs", f"convert_to_{extension}", case, partial, *samples)
        partial.rename(file)
    return file
