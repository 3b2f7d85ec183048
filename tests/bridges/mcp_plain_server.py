"""An MCP server written without the SDK, for what the SDK's own server never does.

Its argument is a JSON object from each cursor to that page of tools, with "first" for no cursor. A tool named
`slow` runs only as a task. Each request is written to the file `requests`.
"""

import json
import sys
from pathlib import Path

PAGES = json.loads(sys.argv[1])
TASKS = {"cancel": {}, "requests": {"tools": {"call": {}}}}
TIME = "2026-01-01T00:00:00Z"
tasks = {}


def described(name):
    execution = {"taskSupport": "required" if name == "slow" else "optional"}
    return {"name": name, "inputSchema": {"type": "object"}, "execution": execution}


def answer(method, params):
    task = {
        "taskId": str(len(tasks)),
        "status": "working",
        "createdAt": TIME,
        "lastUpdatedAt": TIME,
        "ttl": None,
    }
    match method, params:
        case "initialize", _:
            capabilities, about = {"tools": {}, "tasks": TASKS}, {"name": "plain", "version": "1"}
            return {"protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": about}
        case "tools/list", _:
            names, cursor = PAGES[params.get("cursor", "first")]
            return {
                "tools": list(map(described, names)),
                **({} if cursor is None else {"nextCursor": cursor}),
            }
        case "tools/call", {"name": "slow", "task": _}:
            tasks[task["taskId"]] = params["arguments"]
            return {"task": task}
        case "tools/call", {"name": name} if name != "slow" and "task" not in params:
            return {"content": [{"type": "text", "text": json.dumps(params["arguments"])}]}
        case "tasks/result", {"taskId": id}:
            if tasks[id].get("die"):
                sys.exit()
            content = [{"type": "text", "text": json.dumps(tasks[id])}]
            return None if tasks[id].get("hang") else {"content": content, "isError": "fail" in tasks[id]}
        case "tasks/cancel", {"taskId": id}:
            return task | {"taskId": id, "status": "cancelled"}
    raise LookupError


for request in map(json.loads, sys.stdin):
    with Path("requests").open("a") as log:
        print(request["method"], file=log)
    try:
        reply = {"result": answer(request["method"], request.get("params") or {})}
    except LookupError as error:
        reply = {"error": {"code": -32602 if isinstance(error, KeyError) else -32601, "message": "refused"}}
    if "id" in request and any(reply.values()):
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
