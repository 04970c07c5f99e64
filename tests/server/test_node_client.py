"""A Node client, generated from the .proto, answers a question."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.service.helpers import IDS
from tests.support import ROOT, need


def test_a_generated_node_client_answers_a_question(site, question, tmp_path):
    need(shutil.which("node") and shutil.which("npm"), "Node")
    folder = shutil.copytree(Path(__file__).parent / "node", tmp_path / "node", symlinks=True)
    subprocess.run(["npm", "ci", "--prefer-offline", "--ignore-scripts"], cwd=folder, check=True)
    plugin = {"local": "node_modules/.bin/protoc-gen-es", "out": ".", "opt": "target=js"}
    template = json.dumps({"version": "v2", "plugins": [plugin]})
    buf = Path(sys.executable).parent / "buf"
    subprocess.run(
        [buf, "generate", ROOT / "proto/answerseal/v1", "--template", template],
        cwd=folder,
        check=True,
    )

    [request] = site.worker.ask([question], **IDS)
    environment = os.environ | {"ANSWERSEAL_BEARER": site.bearer}
    printed = subprocess.check_output(
        ["node", "client.mjs", site.url], cwd=folder, env=environment, timeout=60
    )
    assert json.loads(printed) == {"withoutAnswer": "invalid_input", "recorded": True}
    assert site.worker.get_answer(request.occurrence, question).answer.labels == ("production",)
