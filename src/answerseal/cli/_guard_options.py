"""The flags that `mcp-proxy` and `hook` share: which tools are chosen, and where to ask."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from answerseal import InvalidInputError, Verifier, _files
from answerseal.cli._hook_start import rules_path, server_address
from answerseal.cli._key_options import load_keys
from answerseal.cli._output import needs_extra
from answerseal.cli._value_options import bundle, flag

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

    def options(self) -> dict[str, Any]:
        """The options of a guard. It reads the rules file, and the policies that it names."""
        from answerseal.integrations.rules_file import load_rules

        path = rules_path(self.rules, self.approve)
        return {"approve": load_rules(path) if path else self.approve, "tenant_id": self.tenant}

    def worker(self) -> "RemoteWorker":
        with needs_extra("dialer"):
            from answerseal.dialer import RemoteWorker

        address = server_address(self.server)
        return RemoteWorker(address, bearer=self._bearer(), verifier=Verifier(load_keys(self.keys)))

    def _bearer(self) -> str:
        if self.bearer_file is not None:
            return _files.read_text(self.bearer_file, "--bearer-file").strip()
        if secret := _files.setting("ANSWERSEAL_WORKER_BEARER"):
            return secret
        problem = "give --bearer-file or set ANSWERSEAL_WORKER_BEARER"
        raise InvalidInputError("bearer", f"{problem}; `answerseal workers add NAME` makes one")


guard_options = bundle(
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
