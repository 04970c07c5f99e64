import cbor2

from answerseal._format.domains import Domain


def test_a_new_domain_gets_its_header_and_label_from_its_name():
    domain = Domain("receipt", "edge", 30, "issued_at expires_at")
    assert (domain.name, domain.signed_by, domain.max_ttl) == ("receipt", "edge", 30)
    assert domain.fields == ("issued_at", "expires_at")
    assert domain.typ == "application/vnd.answerseal.receipt.v1+cose"
    assert domain.external_aad == cbor2.loads(domain.encoded_aad) == b"answerseal/v1/receipt"

    kid = b"k" * 43
    protected = cbor2.dumps({1: -8, 4: kid, 16: domain.typ})
    assert domain.before_kid + kid + domain.after_kid == b"\xd2\x84" + cbor2.dumps(protected)
