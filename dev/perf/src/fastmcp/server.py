"""Serves an OpenAPI document with FastMCP, set up for speed. Arguments: the document, the service's URL and a port."""

import json
import sys
from pathlib import Path

import httpx2
import uvicorn
from fastmcp import FastMCP

document, url, port = sys.argv[1:]
server = FastMCP.from_openapi(
    json.loads(Path(document).read_text()),
    client=httpx2.AsyncClient(base_url=url, trust_env=False),
    validate_output=False,
    forward_client_headers=False,
)
uvicorn.run(
    server.http_app(path="/mcp", json_response=True, stateless_http=True),
    host="127.0.0.1",
    port=int(port),
    loop="uvloop",
    http="httptools",
    log_level="error",
    access_log=False,
    timeout_keep_alive=3600,
)
