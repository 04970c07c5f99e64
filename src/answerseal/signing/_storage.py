"""Writing a secret file so that a crash leaves the old content or the new, never a part."""

import contextlib
import os
import tempfile

from answerseal import _files
from answerseal._errors import InvalidInputError


def write_secret(path: _files.StrPath, text: str, *, overwrite: bool) -> None:
    if not isinstance(path, str | os.PathLike):
        raise InvalidInputError("path", f"must be a path, not {type(path).__name__}")
    try:
        _write(os.path.realpath(path), text, overwrite)
    except FileExistsError:
        problem = f"{_files.describe(path)} exists, and is not overwritten unless you ask"
        raise InvalidInputError("path", problem) from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a valid path"
        raise InvalidInputError("path", f"cannot write {_files.describe(path)}: {cause}") from None


def _write(target: str, text: str, overwrite: bool) -> None:
    folder = os.path.dirname(target)
    descriptor, temporary = tempfile.mkstemp(dir=folder, prefix=".answerseal-")  # mode 0600
    try:
        with open(descriptor, "w", encoding="utf-8", newline="\n") as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(descriptor)
        # Unlike a rename, a link fails if the target exists, with no gap after a check.
        (os.replace if overwrite else os.link)(temporary, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
    if os.name == "posix":
        directory = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
