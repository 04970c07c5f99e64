"""Splitting a shell line into commands and words, where that can be done with certainty.

This is no shell parser. It recognises a small grammar that bash and zsh read alike, and gives up on
everything else:

    line     = command, { ("&&" | "||" | "|" | ";" | new line), command }
    command  = word, { word }, { "2>&1" | a redirection to /dev/null }
    word     = { bare text | \\x | '...' | "..." with nothing to expand | "$(cat <<'EOF' ... EOF)" }
"""

import re
from collections.abc import Callable
from typing import NamedTuple

LONGEST_LINE = 128 * 1024  # Linux takes no longer argument for `bash -c`.
_EXCERPT = 20

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_PIECE = re.compile(
    r"""(?P<bare>[\w@%+=:,./~-]+)
    | \\(?P<escaped>[ -~])
    | '(?P<single>[^']*)'
    | "\$\(cat\ <<\ ?'(?P<marker>[A-Za-z_]+)'\n
    | "(?P<double>(?:[^"\\$`]|\\.)*\$?)"
    """,
    re.VERBOSE,
)
_BLANKS = re.compile(r"[ \t]*")
_BLANK_LINES = re.compile(r"[ \t\n]*")
_REDIRECTIONS = re.compile(r"(?:[ \t]+(?:2>&1|[12&]?>>?[ \t]*/dev/null))*[ \t]*")
_OPERATOR = re.compile(r"&&|\|\||[|;\n]|\Z")

# These are keywords, or run another program, or change how the shell reads what follows them.
_NOT_PLAIN = frozenset(
    """
    ! [[ ]] { } case coproc do done elif else end esac fi for foreach function if in nocorrect
    repeat select then time until while
    - . [ alias autoload bg bind bindkey break builtin bye cd chdir command compgen complete
    continue declare dirs disable disown emulate enable eval exec exit export fc fg float
    functions getln getopts hash history integer jobs let limit local logout mapfile noglob popd
    print printf private pushd pushln r read readarray readonly rehash return sched set setopt
    shift shopt source suspend test trap ttyctl typeset ulimit umask unalias unfunction unhash
    unlimit unset unsetopt vared wait zcompile zformat zle zmodload zparseopts zregexparse zstyle
    ash bash busybox cmd csh dash fish ksh mksh nu powershell pwsh rbash sh tcsh wsl zsh
    arch caffeinate chroot chrt doas env fakeroot firejail flock gosu ionice ltrace nice nohup
    nsenter parallel pkexec prlimit runuser script setpriv setsid sg ssh stdbuf strace su sudo
    systemd-run taskset timeout unbuffer unshare watch xargs
    """.split()  # noqa: SIM905
)
_FIND_RUNS = frozenset(("-exec", "-execdir", "-ok", "-okdir"))


class Command(NamedTuple):
    """`plain` is false if the shell may run something other than `words`, or more than them.

    `obstacle` is then the part of its line that makes it so, if one part does. `piped` says that
    it reads another command's output.
    """

    words: tuple[str, ...]
    plain: bool
    obstacle: str = ""
    piped: bool = False


UNREADABLE = Command((), plain=False)


def program_of(word: str) -> str:
    """A program's base name, as a file system that ignores case would find it."""
    return re.split(r"[/\\]", word)[-1].casefold().removesuffix(".exe")


def is_plain(words: tuple[str, ...]) -> bool:
    """Whether these words only run the program that the first one names."""
    program = program_of(words[0])
    if not program or program in _NOT_PLAIN or "=" in words[0] or words[0].startswith("%"):
        return False  # `=` makes an assignment, and `%` names a job.
    return program != "find" or _FIND_RUNS.isdisjoint(words)


def split(line: str) -> list[tuple[str, ...]] | None:
    """The words of each command, or None unless the grammar consumes the whole line."""
    found = _scan(line)
    return None if isinstance(found, str) else [words for words, _ in found]


def one_plain_command(line: str) -> tuple[str, ...] | None:
    commands = split(line)
    return commands[0] if commands and len(commands) == 1 and is_plain(commands[0]) else None


def commands_of(line: str, passed_over: Callable[[tuple[str, ...]], bool]) -> list[Command]:
    """There is always at least one."""
    if isinstance(found := _scan(line), str):
        return [Command((), False, found)]
    kept = [each for each in found if not passed_over(each[0])] or found
    # One such command can change what the others mean, as `cd` and `alias` do.
    obstacle = next((" ".join(words)[:_EXCERPT] for words, _ in kept if not is_plain(words)), None)
    return [Command(words, obstacle is None, obstacle or "", piped) for words, piped in kept]


def _scan(line: str) -> list[tuple[tuple[str, ...], bool]] | str:
    """Each command's words and whether it reads a pipe, or else the text where the grammar ends."""
    if len(line) > LONGEST_LINE:
        return ""
    if control := _CONTROL.search(line):
        return control[0]
    if _confuses_old_bash(line):
        return "$(cat <<"
    commands, piped, at = [], False, _skip(_BLANK_LINES, line, 0)
    while True:
        words, at = _command(line, at)
        if not (words and (operator := _OPERATOR.match(line, at))):
            return line[at : at + _EXCERPT]
        commands.append((words, piped))
        piped, at = operator[0] == "|", _skip(_BLANK_LINES, line, operator.end())
        if at == len(line) and operator[0] in ("", ";", "\n"):
            return commands


def _command(line: str, at: int) -> tuple[tuple[str, ...], int]:
    """The words from `at` on, and where they and their redirections end."""
    words = []
    while found := _word(line, at):
        words.append(found[0])
        at = _skip(_REDIRECTIONS, line, found[1])
        if at > _skip(_BLANKS, line, found[1]):
            break  # No word follows a redirection, because dash ends the command at the & of &>.
    return tuple(words), at


def _word(line: str, start: int) -> tuple[str, int] | None:
    pieces, at, is_empty = [], start, True
    while piece := _PIECE.match(line, at):
        kind, at = piece.lastgroup, piece.end()
        text = piece[kind or 0]
        if kind == "bare":
            # A ~ expands at the start, and after = or :. In zsh, a leading = expands too.
            if re.search(r"(?<![\w./-])~", text) or (is_empty and text.startswith("=")):
                return None
        elif kind == "double":
            text = re.sub(r'\\([$`"\\])', r"\1", text)
        elif kind == "marker":
            if not (document := _here_document(line, at, text)):
                return None
            text, at = document
        pieces.append(text)
        is_empty = is_empty and not text
    return ("".join(pieces), at) if pieces else None


def _here_document(line: str, start: int, marker: str) -> tuple[str, int] | None:
    """Bash also ends the text at `EOF)`, so the first line that starts as the marker must be it."""
    end = line.find("\n" + marker, start - 1)
    if end < 0 or not line.startswith("\n", end + 1 + len(marker)):
        return None
    closing, text = _skip(_BLANK_LINES, line, end + 1 + len(marker)), line[start : end + 1]
    if not line.startswith(')"', closing) or "\\\n" in text:  # Some releases join such lines.
        return None
    return text.rstrip("\n"), closing + 2


def _confuses_old_bash(line: str) -> bool:
    """macOS ships bash 3.2, which finds the end of `$(` by matching brackets inside the text too.

    So beside a here-document, there may be no backtick, and only simple pairs of parentheses.
    """
    rest, count = re.subn(r"\"\$\(cat <<", "", line)
    if not count:
        return False
    readings = rest, re.sub(r"(?<!\S)#.*", "", rest)  # It may take a # for a comment.
    unpaired = [re.sub(r"""(?<!\\)\([^()'"\\]*\)""", "", text) for text in readings]
    return "`" in rest or any("(" in text or text.count(")") != count for text in unpaired)


def _skip(pattern: re.Pattern[str], line: str, at: int) -> int:
    return found.end() if (found := pattern.match(line, at)) else at
