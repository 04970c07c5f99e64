from hashlib import sha256

import cbor2
import pytest

from answerseal import VerificationError
from answerseal._format import log

ID = bytes(range(32))


def digest(name, *fields):
    return sha256(cbor2.dumps(["answerseal/v1/" + name, *fields])).digest()


@pytest.mark.parametrize("kind", ["answer", "approval"])
@pytest.mark.parametrize("time", [0, 24, 1_800_000_000, 2**32])
@pytest.mark.parametrize(("assertion", "votes"), [(None, []), ("A", []), (None, ["b", "_", "B"])])
def test_a_decision_entry_is_what_a_stock_encoder_gives(kind, time, assertion, votes):
    record = "r" * 300
    digests = digest("log-record", record), digest("log-evidence", assertion, sorted(votes))
    expected = cbor2.dumps(["answerseal/v1/log-entry", kind, time, ID, *digests])
    assert log.decision_entry(kind, time, ID, record, assertion, votes) == expected


def test_a_purge_entry_lists_its_indices_in_order():
    expected = cbor2.dumps(["answerseal/v1/log-entry", "purge", 5, [0, 7, 300]])
    assert log.purge_entry(5, [300, 0, 7]) == expected


def test_an_origin_names_the_store_and_hides_the_tenant():
    expected = f"answerseal/v1/log/{'ab' * 16}/{digest('tenant', 'acme inc').hex()}"
    assert log.origin("ab" * 16, "acme inc") == expected


@pytest.mark.parametrize("time", [0, 23, 24, 256, 65_536, 2**32, 2**64 - 1])
def test_an_entry_reads_back(time):
    decision = log.read_entry(log.decision_entry("answer", time, ID, "r", "a", ["v"]))
    digests = digest("log-record", "r"), digest("log-evidence", "a", ["v"])
    assert decision == ("answer", time, ID, *digests)
    for indices in [0], list(range(24)), list(range(0, 100_000, 10)), [2**40]:
        assert log.read_entry(log.purge_entry(time, indices)) == (time, indices)


@pytest.mark.parametrize(
    "items",
    [
        ["purge", 5, []],
        ["purge", 5, [2, 1]],
        ["purge", 5, [1, 1]],
        ["purge", 5, [1, "a"]],
        ["purge", 5, [None]],
        ["purge", 5, list(range(10_001))],
        ["purge", -5, [1]],
        ["vote", 5, ID, ID, ID],
        ["answer", 5, ID, ID],
        ["answer", 5, ID, ID, ID[1:]],
    ],
    ids=range(10),
)
def test_an_entry_outside_the_rules_is_malformed(items):
    with pytest.raises(VerificationError, match=r"^malformed"):
        log.read_entry(cbor2.dumps(["answerseal/v1/log-entry", *items]))


def test_an_entry_has_one_spelling():
    for entry in log.purge_entry(5, [7]), log.decision_entry("answer", 5, ID, "r", None, ()):
        for other in entry + b"\0", entry[:-1], entry.replace(b"\x05", b"\x18\x05", 1):
            with pytest.raises(VerificationError, match=r"^malformed"):
                log.read_entry(other)


def test_a_use_and_a_revocation_read_back_as_they_were_written():
    at, call, first, second = (bytes([number]) * 32 for number in (1, 2, 10, 11))
    use = log.read_entry(log.use_entry(300, at, call, [second, first]))
    assert (use.kind, *use) == ("grant-use", 300, at, call, [first, second])
    revocation = log.read_entry(log.revocation_entry(301, at, first))
    assert (revocation.kind, *revocation) == ("grant-revocation", 301, at, first)
