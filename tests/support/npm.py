"""Installing npm packages: those that a folder has locked, and our own."""

import fcntl
import shutil
import subprocess

from tests.support import ROOT, need

PACKAGE = ROOT / "js"
TOOLS = PACKAGE / "node_modules" / ".bin"
OLDEST_NODE = (20, 19)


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


def install_ours(project):
    """Pack `js/`, and install it in the empty folder `project` as a user would."""
    need(_node_version() >= OLDEST_NODE, "Node {}.{} or later".format(*OLDEST_NODE))
    install_packages(PACKAGE)
    with (PACKAGE / "package-lock.json").open("rb") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)  # Packing rewrites js/dist.
        _npm(PACKAGE, "pack", "--pack-destination", project)
    (project / "package.json").write_text('{"private": true, "type": "module"}')
    _npm(project, "install", "--prefer-offline", "--no-audit", "--no-fund", *project.glob("*.tgz"))


def bundle(project, source, *options):
    """`source` and all that it imports from the project, for no runtime in particular."""
    command = [TOOLS / "esbuild", "--bundle", "--format=esm", "--platform=neutral", *options]
    return subprocess.check_output(command, cwd=project, input=source.encode()).decode()


def _npm(folder, *words):
    subprocess.run(["npm", "--loglevel=error", *words], cwd=folder, check=True, timeout=300)


def _node_version():
    if not shutil.which("node"):
        return ()
    version = subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    return tuple(int(part) for part in version.split(".")[:2])
