"""The flags that `mcp-proxy` and `hook` share: which tools are chosen, and where to ask."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from answerseal import Verifier
from answerseal._rules.rules import Rules
from answerseal.cli._hook_start import read_rules, server_address
from answerseal.cli._key_options import load_keys
from answerseal.cli._output import needs_extra
from answerseal.cli._server_options import WORKER_BEARER, dialing, dialing_options, require_bearer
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

    def read_rules(self) -> Rules:
        """It reads the rules file, and the policies that it names."""
        return read_rules(self.rules, self.approve, self.keys, self.bearer_file)

    def worker(self) -> "RemoteWorker":
        with needs_extra("dialer"):
            from answerseal.dialer import RemoteWorker

        address = server_address(self.server)
        bearer = require_bearer(self.bearer_file, WORKER_BEARER)
        verifier = Verifier(load_keys(self.keys))
        return RemoteWorker(address, bearer=bearer, verifier=verifier, **dialing())


_flags = bundle(
    "flags",
    GuardFlags,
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
)


def guard_options(command: Command) -> Command:
    return _flags(dialing_options(command))
