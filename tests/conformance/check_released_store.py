"""Checks a server on a copy of the store that release c0fbff9 wrote.

Usage: check_released_store.py URL SHARED_FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np

# The versions of each model, and the tolerance of its answers to one case; None is the case's own.
MODELS = {"plain": ([1, 2], None), "int8": ([1], 0.05)}


def main(url: str, shared: Path) -> int:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(shared / "tools"))
    from casefile import Case, Client, describe, mismatch

    client = Client(url)
    case = Case(shared / "more_cases/deployed/jit_compile")
    inputs = [{**describe(name, x), "data": x.tolist()} for name, x in case.inputs.items()]
    faults = []

    listed = json.loads(client.send("GET", "/v1/models")[0])["models"]
    versions = {model["name"]: model["versions"] for model in listed}
    if versions != {name: numbers for name, (numbers, _) in MODELS.items()}:
        faults.append(f"the models are {versions}")
    for name, (numbers, tolerance) in MODELS.items():
        for model in [name, *(f"{name}/versions/{number}" for number in numbers)]:
            body, _ = client.send(
                "POST", f"/v2/models/{model}/infer", json.dumps({"inputs": inputs})
            )
            got = {
                output["name"]: np.array(output["data"], np.float32).reshape(output["shape"])
                for output in json.loads(body)["outputs"]
            }
            if why := mismatch(got, case.outputs, tolerance or case.tolerance):
                faults.append(f"{model}: {why}")
    for file in (shared / "released/c0fbff9/store/graphs").iterdir():
        if client.send("GET", f"/v1/graphs/{file.name}")[0] != file.read_bytes():
            faults.append(f"the graph {file.name} came back changed")

    print("\n".join(faults) or "released store: served")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
