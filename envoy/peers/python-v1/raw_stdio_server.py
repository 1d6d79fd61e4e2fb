"""A stdio server on no SDK, which says and does whatever a test tells it to.

It appends each line that it reads to `heard.jsonl`, and a line to `starts` each time it starts. A file `broken` makes
it end at its start, and a file `stuck` makes it hang there.
"""

import json
import os
import signal
import sys
from pathlib import Path

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {"listChanged": True}, "tasks": {}, "experimental": {"own": {}}},
    "serverInfo": {"name": "raw", "version": "1", "novel": True},
}
TOOLS = {"tools": [{"name": "do", "inputSchema": {"type": "object"}, "novel": True}]}


def say(line: str) -> None:
    """Each character is one byte, so that a test can send bytes that are not UTF-8."""
    sys.stdout.buffer.write(line.encode("latin-1") + b"\n")
    sys.stdout.buffer.flush()


def answer(request_id: object, result: object) -> None:
    say(json.dumps({"jsonrpc": "2.0", "id": request_id, "result": result}))


def note(name: str, line: bytes) -> None:
    with Path(name).open("ab") as file:
        file.write(line)


note("starts", f"{os.getpid()}\n".encode())
if Path("broken").exists():
    sys.exit(3)
if Path("stuck").exists():
    signal.pause()

for line in sys.stdin.buffer:
    note("heard.jsonl", line)
    message = json.loads(line)
    if message.get("method") == "initialize":
        answer(message["id"], HELLO)
    elif message.get("method") == "tools/list":
        answer(message["id"], TOOLS)
    elif message.get("method") == "tools/call":
        arguments = message["params"]["arguments"]
        token = json.dumps(message["params"].get("_meta", {}).get("progressToken"))
        for text in arguments.get("say", []):
            padding = "x" * arguments.get("padding", 0)
            say(text.replace("$ID", json.dumps(message["id"])).replace("$TOKEN", token).replace("$PADDING", padding))
        if arguments.get("then") == "exit":
            sys.exit(3)
        if arguments.get("then") == "hang":
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            signal.pause()
