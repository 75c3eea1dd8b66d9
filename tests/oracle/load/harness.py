"""Private servers on loopback, a small asynchronous HTTP client, and the graphs that they run."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

HOST, SLICE = "127.0.0.1", 1 << 20


class Server:
    """The binary that the command line names. It is killed on leaving, if it still runs."""

    def __init__(self, store, *flags, port=0):
        command = [sys.argv[1], "serve", "--port", str(port), "--store", store, "--log", "off"]
        self.process = subprocess.Popen([*command, *flags], stdout=subprocess.PIPE, text=True)
        self.port = int(self.process.stdout.readline().split(":")[-1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    async def stop(self):
        self.process.terminate()
        assert await asyncio.to_thread(self.process.wait, 60) == 0

    def megabytes(self, field):
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


class Connection:
    """Kept alive where the server allows. It never sends a request twice."""

    def __init__(self, port):
        self.port, self.streams = port, None

    def close(self):
        if self.streams:
            self.streams[1].close()
        self.streams = None

    async def send(self, method, path, body=b"", content_type="application/json"):
        """The body is an object for JSON, bytes, or a list of pieces of bytes."""
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        pieces = body if isinstance(body, list) else [body]
        self.streams = self.streams or await asyncio.open_connection(HOST, self.port)
        reader, writer = self.streams
        head = f"{method} {path} HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: {content_type}\r\n"
        writer.write(f"{head}Content-Length: {sum(map(len, pieces))}\r\n\r\n".encode())
        answer = asyncio.ensure_future(reader.readuntil(b"\r\n\r\n"))
        for piece in map(memoryview, pieces):
            for start in range(0, len(piece), SLICE):
                if not answer.done():  # A refusal may come before the body's end.
                    writer.write(piece[start : start + SLICE])
                    await writer.drain()
        lines = (await answer).decode().lower().splitlines()
        headers = dict(line.split(": ", 1) for line in lines[1:-1])
        content = await reader.readexactly(int(headers.get("content-length", 0)))
        if headers.get("connection") == "close":
            self.close()
        return int(lines[0].split()[1]), content

    async def upload(self, graph):
        return await self.send("POST", "/v1/graphs", graph, "application/octet-stream")

    async def store(self, graph):
        status, content = await self.upload(graph.encode())
        assert status == 201, content
        return json.loads(content)["id"]


def node(name, op, *inputs, **attributes):
    text = "".join(f' input: "{source}"' for source in inputs)
    text += "".join(f' attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attributes.items())
    return f'node {{ name: "{name}" op: "{op}"{text} }}\n'


FLOAT, INT = "type: DT_FLOAT", "type: DT_INT32"


def scaling_graph(factor):
    """y = x * factor."""
    value = f"tensor {{ dtype: DT_FLOAT float_val: {factor} }}"
    return (
        node("x", "Placeholder", dtype=FLOAT)
        + node("k", "Const", dtype=FLOAT, value=value)
        + node("y", "Mul", "x", "k", T=FLOAT)
    )


def counting_graph():
    """y = the sum of range(x), over a tensor that it has to make."""
    zero, one = (f"tensor {{ dtype: DT_INT32 int_val: {value} }}" for value in (0, 1))
    return (
        node("x", "Placeholder", dtype=INT)
        + node("zero", "Const", dtype=INT, value=zero)
        + node("one", "Const", dtype=INT, value=one)
        + node("all", "Range", "zero", "x", "one", Tidx=INT)
        + node("y", "Sum", "all", "zero", T=INT)
    )


def execution(graph, data, **more):
    return {"graph": graph, "inputs": [{"name": "x", "data": data}], **more}


def output_of(content):
    return json.loads(content)["outputs"][0]["data"]
