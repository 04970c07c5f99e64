from hashlib import sha256

import cbor2
import pytest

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
