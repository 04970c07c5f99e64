"""A FastAPI server that asks a question and an approval, with answerseal's base install alone.

`worker.js`, beside this file, shows both to a person. docs/round-trip.md says how to run the two.
"""

import os
import secrets
import uuid
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Response
from fastapi.security import HTTPBasic, HTTPBasicCredentials

from answerseal import Occurrence, Prompt, Question, Reply, Responder, ToolCall, VerificationError
from answerseal.signing import Keyring, Signer

PASSWORD = os.environ["ADA_PASSWORD"]
keyring = Keyring.from_env()
signer = Signer(keyring)
app = FastAPI()

# An agent would add to these as it works. Ids that are new at each start make old tokens useless.
ids = {"conversation_id": str(uuid.uuid4()), "turn_id": "t1"}
ask, refund = (Occurrence(**ids, call_id=call_id) for call_id in ("call_1", "call_2"))
waiting = {
    ask: Question("Why was the order returned?", ["Damaged", "Late"]),
    refund: ToolCall("refund", {"order": 9007199254740993, "amount": 100}),
}
records = {}  # The agent verifies its record, and goes on.


def signed_in(login: Annotated[HTTPBasicCredentials, Depends(HTTPBasic())]) -> Responder:
    """Stands for your own sign-in. A token says what may be decided, and not by whom."""
    is_right = secrets.compare_digest(login.password.encode(), PASSWORD.encode())
    if login.username != "ada" or not is_right or not PASSWORD:
        raise HTTPException(401, headers={"WWW-Authenticate": "Basic"})
    return Responder("example", "", "ada")


@app.get("/.well-known/jwks.json")
def public_keys(response: Response) -> dict:
    response.headers["Access-Control-Allow-Origin"] = "*"  # for edges that run in a browser
    return keyring.public_keys().to_dict()


@app.get("/prompts", dependencies=[Depends(signed_in)])
def prompts() -> list[Prompt]:
    return [signer.mint_prompt(at, request) for at, request in waiting.copy().items()]


@app.post("/replies")
def take(reply: Reply, person: Annotated[Responder, Depends(signed_in)]) -> dict:
    at = reply.occurrence
    if (request := waiting.get(at)) is None:
        raise HTTPException(409, "This request is not open.")
    try:
        record = signer.sign_reply(reply, at, request, responder=person)
    except VerificationError as error:
        raise HTTPException(403, str(error)) from None
    # Single use is ours to keep: of several replies at once, only one removes the request.
    # In a database, that is one UPDATE ... WHERE record IS NULL.
    if waiting.pop(at, None) is None:
        raise HTTPException(409, "This request is not open.")
    records[at] = record
    return {"record": record}
