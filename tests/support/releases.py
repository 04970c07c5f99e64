"""The source of an earlier release, from this project's own history."""

import io
import shutil
import subprocess
import tarfile

from tests.support import ROOT, need


def source_at(commit, folder):
    """Unpacks it in `folder`, and gives the value for PYTHONPATH."""
    archive = shutil.which("git") and subprocess.run(
        ["git", "archive", commit, "src"], cwd=ROOT, capture_output=True
    )
    need(archive and archive.returncode == 0, "git, with the project's history,")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return str(folder / "src")
