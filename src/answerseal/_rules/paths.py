"""Whether a path is under a folder. This is the only part of a verdict that looks at the disk."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from answerseal._rules.truth import NO, UNSURE, YES, Truth, whether

LONGEST_PATH = 4096
_LONGEST_CLUSTER = 64  # of short options, such as -rni


def is_within(text: str, cwd: str | None, folders: Sequence[str]) -> Truth:
    """For `[[allow]]`: every reading of the path is under a folder, and hidden in none."""
    if not (found := _readings(text, cwd)):
        return UNSURE
    spelt, *resolved = found
    bases = _with_resolved(folders)
    if any(_parts_below(spelt, base) for base in bases):  # A link's own name may be hidden too.
        resolved.append(spelt)
    return whether(all(any(_is_visible(path, base) for base in bases) for path in resolved))


def may_be_within(text: str, cwd: str | None, folders: Sequence[str]) -> Truth:
    """For the other tables: some reading of the path is under a folder."""
    if not (found := _readings(text, cwd)):
        return UNSURE
    pairs = [(path, base) for base in _with_resolved(folders) for path in found]
    if any(_parts_below(*pair) is not None for pair in pairs):
        return YES
    return UNSURE if any(_loosely_holds(base, path) for path, base in pairs) else NO


def stays_within(words: Sequence[str], cwd: str | None, folders: Sequence[str]) -> Truth:
    """The `paths` test, on the words that follow a command's listed ones."""
    if cwd is None or not os.path.isabs(cwd):
        return UNSURE
    if is_within(cwd, None, folders) is not YES or _is_in_a_repository_folder(cwd, folders):
        return NO
    for word in words:
        is_cluster = word.startswith("-") and not word.startswith("--")
        if (word.startswith("-") and "/" in word) or (is_cluster and len(word) > _LONGEST_CLUSTER):
            return NO
    return min((is_within(text, cwd, folders) for text in set(named_by(words))), default=YES)


def named_by(words: Iterable[str]) -> Iterator[str]:
    """Each word, and whatever in it could be a value, as in `--file=x`, `if=x` and `-fx`."""
    for word in words:
        yield word
        if value := word.partition("=")[2]:
            yield value
        if word.startswith("-") and not word.startswith("--"):
            yield from (word[start:] for start in range(2, min(len(word), _LONGEST_CLUSTER)))


def any_is_hidden(texts: Iterable[str], cwd: str | None, project: str) -> bool:
    """Whether any text, read as a path, has a part such as `.git`. Go's `./...` has none.

    The project's own path does not count. Outside the project, that of `cwd` does not.
    """
    bases = [*_with_resolved([project]), *_with_resolved([cwd] if cwd else [])]
    for text in set(texts):
        for path in _readings(text, cwd) or [text]:
            below = (parts for base in bases if (parts := _parts_below(path, base)) is not None)
            if any(part[:1] == "." and part.strip(".") for part in next(below, path.split(os.sep))):
                return True
    return False


def any_leads_out(texts: Iterable[str], cwd: str | None) -> bool:
    """Whether any text, read as a path, may lie outside the working folder."""
    if cwd is None:
        return any(text.startswith(("/", "~")) or ".." in text.split("/") for text in texts)
    bases = _with_resolved([cwd])
    return not all(
        any(_parts_below(path, base) is not None for base in bases)
        for text in set(texts)
        for path in _readings(text, cwd) or [text]
    )


def is_same_folder(text: str, cwd: str | None) -> bool:
    """Whether `cd text` stays in `cwd`. A shell looks a bare name up in CDPATH."""
    if cwd is None or not (os.path.isabs(text) or text in (".", "./")):
        return False
    there, here = _readings(text, cwd), _readings(cwd, None)
    return bool(there and here) and len({*there[1:], *here[1:]}) == 1


def any_is_above(folders: Sequence[str], folder: str) -> bool:
    path = os.path.realpath(folder)
    return any(_parts_below(path, base) for base in _with_resolved(folders))


def reaches(
    texts: Iterable[str], cwd: str | None, protected: Sequence[str], spared: str | None
) -> bool:
    """Whether any text, read as a path, is something protected, is in it, or holds it.

    The folder `spared`, and those above it, do not count as holding it.
    """
    targets, spared = _with_resolved(protected), spared and os.path.realpath(spared)
    base_names = {_loose(os.path.basename(target)) for target in targets}
    for text in set(texts) - {""}:
        found = _readings(os.path.expanduser(text) if text.startswith("~/") else text, cwd)
        if not found and _loose(os.path.basename(text)) in base_names:
            return True
        for path in found:
            counts = not (spared and _loosely_holds(os.path.realpath(path), spared))
            for target in targets:
                if _loosely_holds(target, path) or (counts and _loosely_holds(path, target)):
                    return True
    return False


def _readings(text: str, cwd: str | None) -> tuple[str, ...]:
    """The path as it is spelt, and then where it leads. It is empty if that cannot be known.

    The system follows a link before it takes `..`. Many tools drop `name/..` first.
    """
    path = os.path.join(cwd or "", text)
    if text.startswith("~") or not os.path.isabs(path) or len(path) > LONGEST_PATH:
        return ()
    spelt = os.path.normpath(path)
    try:
        return spelt, *map(os.path.realpath, {path, spelt})
    except (OSError, ValueError):
        return ()


def _with_resolved(folders: Sequence[str]) -> set[str]:
    return {*map(os.path.normpath, folders), *map(os.path.realpath, folders)}


def _parts_below(path: str, folder: str) -> list[str] | None:
    """None if the path is not the folder or in it."""
    parts, start = (os.path.normcase(each).rstrip(os.sep).split(os.sep) for each in (path, folder))
    return parts[len(start) :] if parts[: len(start)] == start else None


def _is_visible(path: str, folder: str) -> bool:
    parts = _parts_below(path, folder)
    return parts is not None and not any(part.startswith(".") for part in parts)


def _loosely_holds(folder: str, path: str) -> bool:
    return _parts_below(_loose(path), _loose(folder)) is not None


def _loose(path: str) -> str:
    """A path as it is compared by a file system that ignores case, such as macOS's."""
    return unicodedata.normalize("NFD", path).casefold()


def _is_in_a_repository_folder(cwd: str, folders: Sequence[str]) -> bool:
    """Git takes a folder that holds `HEAD` for `.git`, and runs the programs that its config names.

    An agent can write such a folder with visible files alone.
    """
    path, bases = os.path.realpath(cwd), _with_resolved(folders)
    while any(_parts_below(path, base) is not None for base in bases):
        if os.path.lexists(os.path.join(path, "HEAD")):
            return True
        if path == (path := os.path.dirname(path)):
            break
    return False
