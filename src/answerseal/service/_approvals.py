"""Deciding on tool calls on the control plane."""

from typing import Any

from answerseal._errors import InvalidInputError
from answerseal._format import domains
from answerseal._model import Decision, Occurrence, Responder, ToolCall, fields
from answerseal._model.decision import EDGE_VERDICTS
from answerseal._verification.edge import EdgePublicKey, EdgeVerifier
from answerseal._wire.values import ApprovalPrompt, Outcome
from answerseal.service._desk import Desk
from answerseal.service._errors import NotAllowedError
from answerseal.service._flow import Flow
from answerseal.service._store import rows
from answerseal.service._store.rows import Row, Ruling
from answerseal.service._values import Request
from answerseal.signing import Signer


class ApprovalDesk(Desk[ApprovalPrompt]):
    kind = "approval"
    token_domain = domains.APPROVAL_TOKEN

    def respond(
        self,
        occurrence: Occurrence,
        decision: Decision,
        token: str,
        *,
        responder: Responder | None = None,
        assertion: str | None = None,
        edge_key: EdgePublicKey | None = None,
        submission_id: str | None = None,
    ) -> Flow[Outcome]:
        """Check a token of either form and the decision, then sign and store it. The first wins.

        In process, `responder` is taken on trust. With an `assertion` and the `edge_key` that
        signed it, it is verified, and both are kept. Otherwise this is as `questions.respond`.
        """
        if fields.instance("decision", decision, Decision).verdict not in EDGE_VERDICTS:
            raise InvalidInputError("decision", f"only the server can record {decision.verdict}")
        if (assertion is None) != (edge_key is None) or (edge_key and responder is None):
            raise InvalidInputError("assertion", "goes together with edge_key and responder")
        if edge_key is not None:
            fields.instance("edge_key", edge_key, EdgePublicKey)

        # One reading for both, so that an audit finds the assertion live at the record's date.
        now = self.plane.now()

        def vouch(request: Request) -> None:
            if assertion is not None and edge_key is not None and responder is not None:
                EdgeVerifier(edge_key, clock=lambda: now).verify_responder_assertion(
                    assertion, occurrence, _call(request), decision, responder
                )

        def sign(request: Request, submission: str | None) -> Ruling:
            call = _call(request)
            edited = None if decision.args_json == call.args_json else decision.args_json
            if edited is not None and not request.allow_edits:
                raise NotAllowedError("edits_not_allowed", "the request allows no edits")
            record = Signer(self.plane.keyring, clock=lambda: now).sign_approval(
                occurrence,
                call,
                decision,
                responder=responder,
                edge_kid=edge_key.kid if edge_key else None,
                ttl=self.plane.approval_ttl,
            )
            key = edge_key.to_dict() if edge_key else None
            approves = decision.verdict == "approve"
            return Ruling(record, edited, assertion, key, submission, approves=approves)

        return (
            yield from self._respond(
                occurrence, decision, token, responder, submission_id, sign, vouch
            )
        )

    def _mint(self, request: Request, ttl: int) -> str:
        return self.plane.signer.mint_approval_token(request.occurrence, _call(request), ttl=ttl)

    def _build(self, row: Row, **common: Any) -> ApprovalPrompt:
        return ApprovalPrompt(
            call=_call(row.request),
            allow_edits=row.request.allow_edits,
            approved_call=row.approved_call,
            **common,
        )


def _call(request: Request) -> ToolCall:
    if request.call is None:
        raise rows.damaged()
    return request.call
