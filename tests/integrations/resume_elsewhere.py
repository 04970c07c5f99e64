"""Resume a saved run in this process: python -m ... FRAMEWORK MODE FOLDER, with JSON on stdin."""

import json
import sys
from pathlib import Path

from tests.integrations.harness import app_class, open_worker

framework, mode, folder = sys.argv[1:]
script, saved, options = json.load(sys.stdin)
store, worker = open_worker(Path(folder))
app = app_class(framework)(Path(folder), script, mode, worker, **options)
output = app.resume(saved).output
store.close()
print(json.dumps([output, app.told]))
