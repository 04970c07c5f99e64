"""An implementation under test. Arguments: a Python statement, and the requests that run it."""

import json
import sys

from answerseal.vectors._ours import respond

statement, *numbers = sys.argv[1:] or [""]
for line in sys.stdin:
    request = json.loads(line)
    reply = {"id": request["id"], **respond(request["operation"], request["input"])}
    if not numbers or str(request["id"]) in numbers:
        exec("import os, subprocess, time\n" + statement)
    print(json.dumps(reply), flush=True)
