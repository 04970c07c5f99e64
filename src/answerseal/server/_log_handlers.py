"""`LogService`: checkpoints and proofs, for a credential's own tenants."""

from collections.abc import Callable
from typing import TypeVar

from answerseal._wire.generated import log_connect as connect
from answerseal._wire.generated import log_pb as pb
from answerseal._wire.messages import optional
from answerseal.server._access import Bearers, Client, in_lane
from answerseal.server._errors import connect_errors
from answerseal.service._parts import Parts

T = TypeVar("T")


class LogHandlers(connect.LogService):
    def __init__(self, plane: Parts, bearers: Bearers) -> None:
        self._log = plane.log
        self._bearers = bearers

    async def _read(self, read: Callable[[Client], T]) -> T:
        with connect_errors():
            return await in_lane(read, await self._bearers.caller())

    async def get_checkpoint(
        self, request: pb.GetCheckpointRequest, _: object, /
    ) -> pb.CheckpointResponse:
        named = optional(request, "tenant_id")
        found = await self._read(lambda who: self._log.latest(tenant_id=who.tenant(named)))
        return pb.CheckpointResponse(checkpoint=found)

    async def prove_consistency(
        self, request: pb.ProveConsistencyRequest, _: object, /
    ) -> pb.CheckpointResponse:
        named, prove = optional(request, "tenant_id"), self._log.prove_consistency
        found = await self._read(lambda who: prove(request.size, tenant_id=who.tenant(named)))
        if found is None:
            return pb.CheckpointResponse()
        return pb.CheckpointResponse(checkpoint=found[0], hashes=list(found[1]))

    async def prove(self, request: pb.ProveRequest, _: object, /) -> pb.ProofResponse:
        kind, prove = optional(request, "kind"), self._log.prove
        found = await self._read(lambda who: prove(who.occurrence(request.occurrence), kind=kind))
        return pb.ProofResponse(proof=found)

    async def prove_entry(self, request: pb.ProveEntryRequest, _: object, /) -> pb.ProofResponse:
        named, prove = optional(request, "tenant_id"), self._log.prove_entry
        found = await self._read(lambda who: prove(request.index, tenant_id=who.tenant(named)))
        return pb.ProofResponse(proof=found)
