"""Reading request bodies more strictly than the Connect library does."""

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
_CHOICES = {
    name: [field.name for oneof in message.desc().oneofs for field in oneof.fields]
    for name, message in (("answer", pb.Answer), ("decision", pb.Decision))
}


class StrictJson:
    """Protobuf's JSON, with no room for two readings of one request.

    The stock parser takes the last of two duplicate keys or two choices, and deep nesting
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
            document = parse_document(bytes(data), "request")
            for name, cases in _CHOICES.items():
                choice = document.get(name) if isinstance(document, dict) else None
                if isinstance(choice, dict) and sum(choice.get(c) is not None for c in cases) > 1:
                    raise InvalidInputError(name, f"must set only one of {', '.join(cases)}")
            if _depth(document, _DEPTH) > _DEPTH:
                raise InvalidInputError("request", "is nested more deeply than any message")
        except InvalidInputError as error:
            raise as_connect_error(error) from None
        return self._stock.decode(data, message_class)


def _depth(value: object, room: int) -> int:
    """How deeply `value` is nested, counted no further than one past `room`."""
    if not isinstance(value, dict | list):
        return 0
    children = value.values() if isinstance(value, dict) else value
    return 1 + (max((_depth(child, room - 1) for child in children), default=0) if room else 0)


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
