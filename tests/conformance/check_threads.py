"""Every conformance case gives the same bits with 1, 2, 7, 16 and 64 threads.

python tests/conformance/check_threads.py build/graphfuse ../shared FOLDER...
"""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

BINARY, SHARED, *FOLDERS = map(Path, sys.argv[1:])
sys.path.insert(0, str(SHARED / "tools"))

from casefile import Case, Client, mismatch, to_bytes  # noqa: E402

THREADS = (1, 2, 7, 16, 64)


def serve(stack, threads):
    store = stack.enter_context(tempfile.TemporaryDirectory())
    flags = ["--port=0", f"--store={store}", f"--threads={threads}", "--log=off"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    server = stack.enter_context(subprocess.Popen([BINARY, "serve", *flags], **output))
    stack.callback(server.terminate)
    return Client(re.search(r"http://[0-9.:]+", server.stdout.readline())[0])


def run(client, case):
    graph_id = client.store(case.graph, **case.options)
    outputs = client.execute(graph_id, case.inputs, case.outputs, **case.options)
    client.forget(graph_id)
    return outputs


def problem_with(case, clients):
    alone, *others = (run(client, case) for client in clients)
    for threads, outputs in zip(THREADS[1:], others, strict=True):
        for name, array in alone.items():
            if to_bytes(outputs[name]) != to_bytes(array):
                return f"{name} has other bits with {threads} threads than with one"
    return mismatch(alone, case.outputs, case.tolerance)


def main():
    folders = sorted(file.parent for root in FOLDERS for file in root.rglob("case.json"))
    failed = 0
    with ExitStack() as stack:
        clients = [serve(stack, threads) for threads in THREADS]
        for folder in folders:
            if problem := problem_with(Case(folder), clients):
                failed += 1
                print(f"FAIL {folder}: {problem}", flush=True)
    print(f"threads: {len(folders) - failed} cases have the same bits, {failed} do not")
    return 1 if failed or not folders else 0


if __name__ == "__main__":
    sys.exit(main())
