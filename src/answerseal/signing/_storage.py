"""Writing a key file so that a crash leaves the old content or the new, never a part."""

import contextlib
import errno
import os
import stat
import sys
import tempfile
import time
from collections.abc import Iterator

from answerseal import _files
from answerseal._errors import InvalidInputError

LOCK_WAIT_SECONDS = 30.0


def write_secret(path: _files.StrPath, text: str, *, overwrite: bool) -> None:
    """Write a file of mode 0600."""
    with _writing(path) as target:
        if overwrite and os.path.isfile(target):
            with locked(path):
                _write(target, text, 0o600, overwrite=True)
        else:
            _write(target, text, 0o600, overwrite=overwrite)


def write_public(path: _files.StrPath, text: str, *, overwrite: bool = True) -> None:
    """Write a file that anyone may read, such as a web server."""
    with _writing(path) as target:
        _write(target, text, 0o644, overwrite=overwrite)


def rewrite_public(path: _files.StrPath, text: str) -> None:
    """Replace a `locked` file that holds no secret. It keeps its mode."""
    with _writing(path) as target:
        _write(target, text, stat.S_IMODE(os.stat(target).st_mode), overwrite=True)


def rewrite_secret(path: _files.StrPath, text: str) -> None:
    """Replace a `locked` file. Its owner and group, which the server may be, keep their access."""
    with _writing(path) as target:
        folder, prefix = _temporary_place(target)
        for name in os.listdir(folder):
            if name.startswith(prefix):  # left by a crash, and it may hold private keys
                with contextlib.suppress(OSError):
                    os.unlink(os.path.join(folder, name))
        _write(target, text, os.stat(target).st_mode & 0o660, overwrite=True)


@contextlib.contextmanager
def locked(path: _files.StrPath) -> Iterator[None]:
    """Keeps other writers of an existing file out. The system frees the lock if we are killed.

    It locks the file itself. `filelock` would leave a second file beside each keyring and policy,
    which after `sudo` the file's owner could not open.
    """
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    with _writing(path) as target:
        while (descriptor := _try_lock(target)) is None:
            if time.monotonic() >= deadline:
                problem = f"{_files.describe(path)} is locked by another command; try again"
                raise InvalidInputError("path", problem)
            time.sleep(0.01)
    try:
        yield
    finally:
        _unlock(descriptor)


if sys.platform == "win32":
    import msvcrt

    def _try_lock(target: str) -> int | None:
        # An open file cannot be replaced here, so the lock is on a file beside it.
        descriptor = os.open(target + ".lock", os.O_RDWR | os.O_CREAT)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError:
            os.close(descriptor)
            return None
        return descriptor

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)
        os.close(descriptor)

else:
    import fcntl

    def _try_lock(target: str) -> int | None:
        # NFS grants an exclusive lock only on a file that is open for writing.
        descriptor = os.open(target, os.O_RDWR if os.access(target, os.W_OK) else os.O_RDONLY)
        with contextlib.ExitStack() as failure, contextlib.suppress(BlockingIOError):
            failure.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The writer before us may have replaced the file since we opened it.
            if os.path.samestat(os.fstat(descriptor), os.stat(target)):
                failure.pop_all()
                return descriptor
        return None

    def _unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if a fork shares it
        os.close(descriptor)


@contextlib.contextmanager
def _writing(path: _files.StrPath) -> Iterator[str]:
    """Gives the file behind any links, and turns the system's errors into ours."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidInputError("path", f"must be a path, not {type(path).__name__}")
    try:
        yield os.path.realpath(os.fsdecode(path))
    except InvalidInputError:
        raise
    except FileExistsError:
        problem = f"{_files.describe(path)} exists, and is not overwritten unless you ask"
        raise InvalidInputError("path", problem) from None
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a valid path"
        raise InvalidInputError("path", f"cannot write {_files.describe(path)}: {cause}") from None


def _temporary_place(target: str) -> tuple[str, str]:
    folder, name = os.path.split(target)
    return folder, f".{name}.answerseal-"


def _write(target: str, text: str, mode: int, *, overwrite: bool) -> None:
    old = os.stat(target) if os.path.exists(target) else None
    if old and not stat.S_ISREG(old.st_mode):
        raise OSError(0, "it is not a regular file")
    folder, prefix = _temporary_place(target)
    descriptor, temporary = tempfile.mkstemp(dir=folder, prefix=prefix)  # mode 0600
    try:
        with open(descriptor, "w", encoding="utf-8", newline="\n") as file:
            file.write(text + "\n")
            file.flush()
            _set_access(descriptor, mode, old)
            _sync(descriptor)
        (os.replace if overwrite else _create)(temporary, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(temporary)
    if os.name == "posix":
        directory = os.open(folder, os.O_RDONLY)
        try:
            _sync(directory)
        finally:
            os.close(directory)


def _sync(descriptor: int) -> None:
    # On macOS, fsync leaves the data in the drive's own cache, where a power cut loses it.
    if sys.platform == "darwin":
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:  # some file systems, such as network shares, do not offer it
            if error.errno not in (errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOTTY, errno.EINVAL):
                raise
    os.fsync(descriptor)


def _set_access(descriptor: int, mode: int, old: os.stat_result | None) -> None:
    if sys.platform == "win32":
        return
    if old:  # under sudo, the file would otherwise become root's and lock the server out
        for owner in (old.st_uid, -1):
            with contextlib.suppress(OSError):
                os.fchown(descriptor, owner, old.st_gid)
                break
        if os.fstat(descriptor).st_gid != old.st_gid and not mode & 0o004:
            mode &= 0o600
    if mode != 0o600:
        os.fchmod(descriptor, mode)


def _create(temporary: str, target: str) -> None:
    try:
        os.link(temporary, target)  # unlike a rename, this fails if the target exists
    except FileExistsError:
        raise
    except OSError:  # a file system without hard links: claim the name, then fill it
        os.close(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        os.replace(temporary, target)
