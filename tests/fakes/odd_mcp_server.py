"""An MCP server over stdio that says what no library would let it.

It lists what is in "server.json" in the working folder. A call gives back its arguments, or the
result that the file holds for that tool.
"""

import json
import sys
from pathlib import Path

script = json.loads(Path("server.json").read_text())

for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"), request.get("params"):
        case "initialize", params:
            answer = {
                "result": {
                    "protocolVersion": params["protocolVersion"],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "odd", "version": "1"},
                    "instructions": script.get("instructions", ""),
                }
            }
        case "tools/list", _:
            answer = {"result": {"tools": script["tools"]}}
        case "tools/call", params:
            echo = {"content": [{"type": "text", "text": json.dumps(params["arguments"])}]}
            answer = {"result": script.get("results", {}).get(params["name"], echo)}
        case _:
            answer = {"error": {"code": -32601, "message": "Method not found"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
