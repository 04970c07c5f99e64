import io
import json

import pytest

from answerseal import InvalidInputError, _limits
from answerseal._audit.lines import LINE_CHARS, ExportLine, read_lines

# U+2028, U+0085 and U+FFFD are text within a line, not line ends or signs of damage.
ROWS = [{"text": "é😀\u2028\x85\ufffd" * 3}, {"n": 2**64}, {}]
LINES = [json.dumps(row, ensure_ascii=False) for row in ROWS]


class Trickle(io.BytesIO):
    """Gives a few bytes a read, as a pipe may."""

    def __init__(self, data, size):
        super().__init__(data)
        self.size = size

    def readinto(self, buffer):
        return super().readinto(memoryview(buffer)[: self.size])


def read(data, size=65536):
    return list(read_lines(io.BufferedReader(Trickle(data, size))))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("final", [True, False])
def test_a_file_as_people_save_it_reads_like_a_clean_one(encoding, newline, final):
    text = newline.join(["", LINES[0], " \t", f"  {LINES[1]} ", LINES[2]]) + newline * final
    for chunk in (2, 4, 5, 65536):  # characters and CRLF pairs straddle the reads
        found = [(line.number, line.parse()) for line in read(text.encode(encoding), chunk)]
        assert found == list(zip([2, 4, 5], ROWS, strict=True))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_joined_with_their_byte_order_marks_read_as_one(encoding):
    data = b"".join(f"{line}\n".encode(encoding) for line in LINES)
    assert [line.parse() for line in read(data)] == ROWS


@pytest.mark.parametrize(
    "data",
    [
        '{}\n{"a": "é"}\n{}'.encode("cp1252"),
        '{}\n{"a": "\ud800"}\n{}'.encode("utf-16", "surrogatepass"),
    ],
)
def test_bytes_that_are_not_text_fail_their_own_line_only(data):
    first, damaged, last = read(data)
    assert first.parse() == last.parse() == {}
    with pytest.raises(InvalidInputError, match="save the file as UTF-8"):
        damaged.parse()


def test_reading_stops_at_a_line_past_the_limit(monkeypatch):
    monkeypatch.setattr("answerseal._audit.lines.LINE_CHARS", 100_000)
    file = io.BufferedReader(io.BytesIO(b"x" * 100_000 + b"\n" + b"y" * 5_000_000 + b"\n{}"))
    assert list(read_lines(file)) == [ExportLine(1, "x" * 100_000), ExportLine(2, None)]
    assert file.tell() < 300_000
    with pytest.raises(InvalidInputError, match="longer than 100,000 characters"):
        ExportLine(2, None).parse()


def test_the_limit_admits_two_calls_of_the_largest_size_however_they_are_escaped():
    rest = _limits.ARTIFACT_CHARS * 2 + 6 * (4 * _limits.ID_BYTES + 2 * _limits.TEXT_BYTES)
    assert 2 * 6 * _limits.ARGS_BYTES + rest < LINE_CHARS
