"""What tells one server behind a proxy from another, so that they share no approval.

Any variable or header may choose the account or the database. So each counts, but for those that
are known to change by themselves. One that is missing here only makes a retry ask anew.
"""

import re
from collections.abc import Collection, Iterable

_VARIABLES = re.compile(
    r"""_ | SHLVL | PWD | OLDPWD | HOSTNAME | COLUMNS | LINES | DISPLAY | XAUTHORITY | WINDOWID
    | GPG_TTY | STY | TERM(_.*)? | COLORTERM | TMUX(_PANE)? | (ITERM|WT|KITTY|WEZTERM|VSCODE)_.*
    | SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY) | XDG_(SESSION_.*|ACTIVATION_TOKEN|VTNR)
    | DBUS_SESSION_BUS_ADDRESS | SESSION_MANAGER | DESKTOP_STARTUP_ID | GNOME_TERMINAL_.*
    | INVOCATION_ID | JOURNAL_STREAM | SYSTEMD_EXEC_PID | SECURITYSESSIONID | XPC_.*
    | CLAUDE_CODE_(SSE_PORT|SESSION_ID) | TRACEPARENT | TRACESTATE""",
    re.VERBOSE,
)
_HEADERS = re.compile(
    r"""authorization | host | origin | referer | user-agent | date | via | priority | expect | te
    | connection | keep-alive | transfer-encoding | cache-control | pragma | last-event-id
    | (accept|content|mcp|sec|proxy)(-.*)? | forwarded | x-forwarded-(for|port|proto) | x-real-ip
    | traceparent | tracestate | baggage | b3 | sentry-trace | uber-trace-id
    | x-(b3|datadog|envoy)-.* | x-amzn-trace-id | x-cloud-trace-context | cf-(ray|connecting-ip)
    | (x-)?(request|correlation)-(id|start)""",
    re.VERBOSE,
)


def of_environment(environment: Iterable[tuple[str, str]], volatile: Collection[str]) -> list[str]:
    return _lasting(environment, _VARIABLES, volatile)


def of_headers(headers: Iterable[tuple[str, str]], volatile: Collection[str]) -> list[str]:
    """Their names are in lower case. `Authorization` tells callers apart instead."""
    return _lasting(headers, _HEADERS, [name.lower() for name in volatile])


def _lasting(
    pairs: Iterable[tuple[str, str]], known: re.Pattern[str], volatile: Collection[str]
) -> list[str]:
    return sorted(f"{k}={v}" for k, v in pairs if k not in volatile and not known.fullmatch(k))
