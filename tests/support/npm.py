"""Installing the npm packages that a folder of tests has locked."""

import fcntl
import shutil
import subprocess

from tests.support import need


def install_packages(folder):
    """Run `npm ci` unless it has already finished for this very lock file."""
    installed = folder / "node_modules" / ".installed-lock.json"
    with (folder / "package-lock.json").open("rb") as lock_file:
        # `npm ci` empties node_modules first, so pytest-xdist's workers must take turns.
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        wanted = lock_file.read()
        if installed.exists() and installed.read_bytes() == wanted:
            return
        need(shutil.which("npm"), "npm")
        subprocess.run(
            ["npm", "ci", "--no-audit", "--no-fund"], cwd=folder, check=True, timeout=300
        )
        installed.write_bytes(wanted)
