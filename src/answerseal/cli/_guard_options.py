"""The flags that `mcp-proxy` and `hook` share: which tools are chosen, and where to ask."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from answerseal import Verifier
from answerseal._rules.rules import Rules
from answerseal._wire.addresses import inbox_address
from answerseal.cli import _home
from answerseal.cli._home import Home
from answerseal.cli._hook_start import home_of, read_rules, rules_path, server_address
from answerseal.cli._key_options import load_keys
from answerseal.cli._output import needs_extra
from answerseal.cli._server_options import (
    WORKER_BEARER,
    dialing,
    dialing_options,
    dialing_words,
    require_bearer,
)
from answerseal.cli._value_options import Command, bundle, flag

if TYPE_CHECKING:
    from answerseal.dialer import RemoteWorker


@dataclass(frozen=True)
class GuardFlags:
    rules: str | None
    approve: tuple[str, ...]
    server: str | None
    bearer_file: str | None
    keys: str | None
    tenant: str
    inbox: str | None
    home: Home | None

    def rules_path(self, host: str) -> str | None:
        return rules_path(self.rules, self.approve, self.home, host)

    def read_rules(self, host: str) -> Rules:
        """It reads the rules file, and the policies that it names."""
        path = self.rules_path(host)
        return read_rules(path, self.approve, self.keys, self.bearer_file, self.home)

    def obstacle(self) -> str | None:
        """Why nobody can be asked just now. The secret must not go to whatever has the port."""
        if self.home is None:
            return None
        if not self.home.is_running():
            return _home.NOT_RUNNING
        if self.home.setup().server != self.server:
            return "`answerseal up` has moved to another port. Restart this program."
        return None

    def worker(self) -> "RemoteWorker":
        with needs_extra("dialer"):
            from answerseal.dialer import RemoteWorker

        if self.home is not None:
            self.home.require(_home.WORKER_SECRET)
        address = server_address(self.server)
        bearer = require_bearer(self.bearer_file, WORKER_BEARER)
        verifier = Verifier(load_keys(self.keys))
        return RemoteWorker(address, bearer=bearer, verifier=verifier, **dialing())


def _with_home(home: str | None, inbox: str | None, **given: Any) -> GuardFlags:
    settings = inbox, *(given[name] for name in ("server", "bearer_file", "keys"))
    has_settings = any(each is not None for each in settings) or given["tenant"] or dialing_words()
    if (found := home_of(home, bool(has_settings))) is None:
        return GuardFlags(**given, inbox=inbox_address(inbox), home=None)
    with needs_extra("local"):
        import filelock  # noqa: F401
    setup = found.setup()
    given |= {"server": setup.server, "keys": found.path(_home.KEYS)}
    given |= {"bearer_file": found.path(_home.WORKER_SECRET)}
    return GuardFlags(**given, inbox=setup.inbox, home=found)


_flags = bundle(
    "flags",
    _with_home,
    rules=flag("--rules", metavar="PATH", help="The rules file. Default: ANSWERSEAL_RULES."),
    approve=flag(
        "--approve",
        multiple=True,
        metavar="TOOL",
        help="A tool that needs approval, in place of --rules. * stands for any text. Repeatable.",
    ),
    server=flag("--server", metavar="URL", help="The control plane. Default: ANSWERSEAL_SERVER."),
    bearer_file=flag(
        "--bearer-file",
        metavar="PATH",
        help="The worker's secret. Default: ANSWERSEAL_WORKER_BEARER.",
    ),
    keys=flag("--keys", metavar="PATH_OR_URL", help="The public keys. Default: ANSWERSEAL_KEYS."),
    tenant=flag("--tenant", default="", metavar="ID", help="The tenant that requests belong to."),
    inbox=flag(
        "--inbox", metavar="URL", help="The web inbox, to point people to a request's page."
    ),
    home=flag(
        "--home",
        metavar="DIR",
        help="The folder of `answerseal up`. Default, if no setting is given: its usual one.",
    ),
)


def guard_options(command: Command) -> Command:
    return _flags(dialing_options(command))
