"""Reading request bodies more strictly than the Connect library does."""

import re
import zlib
from typing import Any

from connectrpc.code import Code
from connectrpc.codec import proto_json_codec
from connectrpc.compression.gzip import GzipCompression

from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal._wire.generated import control_plane_pb as pb
from answerseal.server._errors import as_connect_error, refusal

_DEPTH = 8
_STRUCTURE_BYTES = 4096
_PLACE = re.compile(r"key: '\w{1,40}' is unknown|field answerseal\.v1\.[\w.]{1,80}")
_CHOICES = {
    name: [field.name for oneof in message.desc().oneofs for field in oneof.fields]
    for name, message in (("answer", pb.Answer), ("decision", pb.Decision))
}


class StrictJson:
    """Protobuf's JSON, with no room for two readings of one request.

    The stock parser takes the last of two duplicate keys, spellings or choices, and deep nesting
    overflows its stack and kills the process, so ours reads the text first. Unknown members are
    refused too: a misspelt "argsJson" must not approve the unedited call.
    """

    _stock = proto_json_codec(ignore_unknown_fields=False)

    def name(self) -> str:
        return self._stock.name()

    def encode(self, message: Any) -> bytes:
        return self._stock.encode(message)

    def decode(self, data: bytes | bytearray, message_class: type[Any]) -> Any:
        try:
            _check_structure(data)
            document = parse_document(bytes(data), "request")
            for name, cases in _CHOICES.items():
                choice = document.get(name) if isinstance(document, dict) else None
                if isinstance(choice, dict) and sum(choice.get(c) is not None for c in cases) > 1:
                    raise InvalidInputError(name, f"must set only one of {', '.join(cases)}")
            _check_members(document, _DEPTH)
            return self._stock.decode(data, message_class)
        except InvalidInputError as error:
            raise as_connect_error(error) from None
        except (TypeError, ValueError, OverflowError) as error:
            place = _PLACE.search(str(error))  # the rest of its message can quote a token
            problem = "the request does not fit its message" + (f" ({place[0]})" if place else "")
            raise refusal(Code.INVALID_ARGUMENT, "invalid_input", problem) from None


def _check_structure(data: bytes | bytearray) -> None:
    """Only strings are ever large. Megabytes of anything else would stall the loop when parsed."""
    if len(data) <= _STRUCTURE_BYTES:
        return
    pieces = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', _STRUCTURE_BYTES)
    between = b"".join(pieces[::2]).translate(None, b" \t\r\n")
    if len(pieces) + len(between) > _STRUCTURE_BYTES:
        raise InvalidInputError("request", "has more members than any message")


def _check_members(value: object, room: int) -> None:
    if not isinstance(value, dict | list):
        return
    if not room:
        raise InvalidInputError("request", "is nested more deeply than any message")
    if isinstance(value, dict) and len({k.replace("_", "").lower() for k in value}) < len(value):
        raise InvalidInputError("request", "gives one member under both of its spellings")
    for child in value.values() if isinstance(value, dict) else value:
        _check_members(child, room - 1)


class OneMemberGzip(GzipCompression):
    """The stock reader copies what is left after each member, so many tiny ones stall the loop."""

    def decompress(
        self, data: bytes | bytearray | memoryview, read_max_bytes: int | None = None
    ) -> bytes:
        reader = zlib.decompressobj(wbits=31)
        content = reader.decompress(data, 0 if read_max_bytes is None else read_max_bytes + 1)
        if read_max_bytes is not None and len(content) > read_max_bytes:
            problem = f"the message is larger than {read_max_bytes:,} bytes, the limit"
            raise refusal(Code.RESOURCE_EXHAUSTED, "too_large", problem)
        if not reader.eof or reader.unused_data:
            raise refusal(Code.INVALID_ARGUMENT, "invalid_input", "the body is not one gzip member")
        return content
