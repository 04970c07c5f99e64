"""A server on stdio that notes each line in the file `argv[1]`, and says what it is told to.

A message's `say` holds lines to print, where ID stands for its id. `then` can be "exit" or "stay".
"""

import json
import os
import sys
import time
from pathlib import Path

TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("refund", "look_up")]


def lines_for(message):
    if message.get("method") == "tools/list":
        result = {"tools": TOOLS}
    elif message.get("method") == "initialize":
        result = {"protocolVersion": "2025-11-25", "serverInfo": {"name": "shop"}}
    else:
        said = script(message).get("say", [])
        return [line.replace("ID", json.dumps(message.get("id"))) for line in said]
    return [json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})]


def script(message):
    params = message.get("params", {})
    return params.get("arguments", params)


if __name__ == "__main__":
    Path(sys.argv[1] + ".pid").write_text(str(os.getpid()))
    then = None
    with open(sys.argv[1], "ab", buffering=0) as heard:
        for data in sys.stdin.buffer:
            heard.write(data)
            message = json.loads(data, parse_int=lambda text: int(text[:99]))
            sys.stdout.buffer.write("".join(f"{line}\n" for line in lines_for(message)).encode())
            sys.stdout.flush()
            if (then := script(message).get("then", then)) == "exit":
                os._exit(0)
    time.sleep(60 if then == "stay" else 0)
