import contextlib
import json
import sqlite3
import stat

import pytest

from answerseal import InvalidInputError, VerificationError
from answerseal.policy import Approver, Policy
from answerseal.web import People, Person
from answerseal.web._attestation import read_credential
from tests.cli.shell import run
from tests.support.authenticator import ALGORITHMS, PRESENT, Authenticator, b64
from tests.web.world import ORIGIN, Visitor, client_of, enrolled

HOUR = 60 * 60


def is_signed_in(visitor):
    return visitor.get("/account").status_code == 200


def test_an_invitation_enrols_one_passkey_and_gives_the_entry_for_a_policy(world, client):
    link = world.people.invite(Person("ann", "Ann Lee"))
    assert link.startswith(f"{ORIGIN}/invitation#")
    ann = Visitor(client)
    assert ann.get("/invitation").status_code == 200
    assert ann.enrol(link).status_code == 200
    text = ann.read("/account").text
    entry = Approver.from_dict(json.loads(text[text.index("{") : text.rindex("}") + 1]))
    assert entry == Approver("ann", passkeys=[ann.authenticator.passkey])
    assert entry == world.people.approver("ann")
    assert Visitor(client).enrol(link).json()["title"] == "This invitation has been used"


def test_an_invitation_ends_with_time_with_a_newer_one_and_with_removal(world, client):
    old, replaced = world.people.invite(Person("ann"), ttl=HOUR), world.people.invite(Person("bob"))
    newer, removed = world.people.invite(Person("bob")), world.people.invite(Person("cy"))
    world.people.remove("cy")
    world.clock.now += HOUR
    for link in old, replaced, removed, "#", "#guess":
        assert Visitor(client).enrol(link).status_code == 410
    assert Visitor(client).enrol(newer).status_code == 200


def test_being_signed_in_is_no_invitation(ann):
    assert ann.enrol().status_code == 410


def test_nobody_enrols_a_public_key_whose_private_half_they_lack(world, client):
    link, mallory = world.people.invite(Person("mallory")), Visitor(client)
    assert mallory.enrol(link, Visitor(client).authenticator.passkey).status_code == 403
    assert world.people.approver("mallory") is None
    assert mallory.enrol(link).status_code == 200


def test_one_passkey_is_never_two_people(world, ann):
    link = world.people.invite(Person("bob"))
    assert "enrolled already" in ann.enrol(link).json()["detail"]
    assert Visitor(ann.client).enrol(link).status_code == 200


def test_signing_out_ends_the_sign_in_and_the_passkey_starts_another(ann):
    copied = Visitor(ann.client, **ann.headers)
    assert ann.post("/sign-out").status_code == 200
    assert not is_signed_in(ann)
    assert not is_signed_in(copied)
    cookie = ann.sign_in().headers["set-cookie"]
    assert is_signed_in(ann)
    assert cookie.startswith("__Host-answerseal=")
    assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/"} <= set(cookie.split("; "))


def test_a_sign_in_needs_an_enrolled_passkey_at_this_origin_that_verified_its_owner(ann):
    ann.post("/sign-out")
    for quirk in {"origin": "https://evil.example"}, {"flags": PRESENT}, {"challenge": "AAAA"}:
        assert ann.sign_in(**quirk).status_code == 403
    assert Visitor(ann.client).sign_in().status_code == 403
    assert not is_signed_in(ann)


def test_a_challenge_works_once_and_not_for_long(world, ann):
    def signed():
        begun = ann.post("/sign-in/begin").json()
        return {"ticket": begun["ticket"], "reply": ann.authenticator.get(begun["options"])}

    first, second = signed(), signed()
    assert ann.post("/sign-in", **first).status_code == 200
    assert Visitor(ann.client).post("/sign-in", **first).status_code == 403
    world.clock.now += HOUR
    for old in first, second:
        assert Visitor(ann.client).post("/sign-in", **old).status_code == 403


def test_a_signature_serves_only_the_purpose_that_it_was_made_for(world, ann):
    at = world.request(policy=world.policy("ann", threshold=1))
    ballot = ann.reply(at, "ballot", action="approve").json()
    sign_in = ann.post("/sign-in/begin").json()
    invitation = world.people.invite(Person("ann"), add_device=True).partition("#")[2]
    enrolment = ann.post("/enrol/begin", invitation=invitation).json()

    signed = ann.authenticator.get(sign_in["options"])
    assert ann.reply(at, "vote", ballot=ballot["ballot"], reply=signed).status_code == 403
    assert world.plane.approvals.get(at).is_open
    for ticket, options in (sign_in["ticket"], ballot), (enrolment["ticket"], enrolment):
        reply = ann.authenticator.get(options["options"])
        assert Visitor(ann.client).post("/sign-in", ticket=ticket, reply=reply).status_code == 403


def test_a_sign_in_lasts_twelve_hours(world, ann):
    world.clock.now += 12 * HOUR - 1
    assert is_signed_in(ann)
    world.clock.now += 1
    assert not is_signed_in(ann)


def test_removing_a_person_ends_their_sign_ins_at_once(world, ann, bob):
    People(world.state).remove("ann")
    assert not is_signed_in(ann)
    assert ann.sign_in().status_code == 403
    assert is_signed_in(bob)
    world.people.invite(Person("ann"))
    assert not is_signed_in(ann)
    with pytest.raises(InvalidInputError, match='nobody here is named "Bob"'):
        world.people.remove("Bob")


def test_people_and_sign_ins_survive_a_restart_in_a_private_file_without_secrets(world):
    with client_of(world.inbox()) as client:
        ann = enrolled(world, client, "ann")
        link = world.people.invite(Person("bob"))
    with client_of(world.inbox()) as ann.client:
        assert is_signed_in(ann)
        assert ann.sign_in().status_code == 200
    stored = world.state.read_bytes()
    assert link.partition("#")[2].encode() not in stored
    assert ann.headers["cookie"].partition("=")[2].encode() not in stored
    assert stat.S_IMODE(world.state.stat().st_mode) == 0o600


def test_a_file_that_is_not_the_inboxs_own_is_refused_and_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    other = sqlite3.connect(tmp_path / "other.db")
    other.execute("CREATE TABLE t (x)")
    other.close()
    for name, cause in ("notes.txt", "not a database"), ("other.db", "another database"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InvalidInputError, match=cause):
            People(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(InvalidInputError, match="No such file"):
        People(tmp_path / "absent" / "web.db")


def test_a_malformed_reply_is_refused_without_a_crash(ann):
    ticket = ann.post("/sign-in/begin").json()["ticket"]
    known = b64(ann.authenticator.passkey.credential_id)
    for reply in None, [], {}, {"id": 7}, {"id": "é"}, {"id": known}, {"id": known, "response": {}}:
        for sent in ticket, "", "!", 3:
            assert ann.post("/sign-in", ticket=sent, reply=reply).status_code in (403, 422)


def test_a_shared_file_lets_nobody_into_another_inbox(world, ann):
    link = world.people.invite(Person("bob"), url="https://other.example")
    assert Visitor(ann.client).enrol(link).status_code == 410
    other = client_of(world.inbox(url="https://other.example"))
    assert not is_signed_in(Visitor(other, **ann.headers))
    assert is_signed_in(ann)

    for tenant_id in "acme", None, "acme":
        with client_of(world.inbox(url=f"{ORIGIN}/acme", tenant_id=tenant_id)):
            pass
    with pytest.raises(InvalidInputError, match='holds the people of tenant "acme"'):
        world.inbox(url=f"{ORIGIN}/rival", tenant_id="rival")


def test_a_newcomer_never_gets_an_account_and_one_person_never_becomes_two(world, ann):
    world.people.invite(Person("cy", "Cy Novak"))
    for person, options, cause in [
        (Person("ann"), {}, "is taken by .* --add-device"),
        (Person("cy", "Cy Fernandez"), {}, 'is taken by "Cy Novak"'),
        (Person("ann", "Ann Other"), {"add_device": True}, "give the newcomer another name"),
        (Person("Ann"), {}, 'too like "ann"'),
        (Person(" ann"), {}, "white space"),
        (Person("an\u200bn"), {}, "hidden character"),
        (Person("dee"), {"add_device": True}, "nobody here"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            world.people.invite(person, **options)
    assert world.people.list() == [Person("ann", "Ann"), Person("cy", "Cy Novak")]
    world.people.remove("ann")
    with pytest.raises(InvalidInputError, match='is taken by "Ann"'):
        world.people.invite(Person("ann", "Ann Other"))


@pytest.mark.parametrize("whole", [True, False], ids=["the person", "the passkey"])
def test_after_a_lost_device_only_the_new_passkey_counts_and_the_rest_is_kept(
    world, ann, tmp_path, whole
):
    lost, path = ann.authenticator.passkey, tmp_path / "policy.json"
    old = Policy([Approver("ann", passkeys=[lost], vouched=world.vouched("a").vouched)], 1)
    path.write_text(old.to_json())
    past, waiting = world.request(policy=old), world.request(policy=old)
    ann.vote(past)
    world.people.remove("ann", passkey=None if whole else lost.id)
    assert not is_signed_in(ann)

    anew = Visitor(ann.client)
    anew.enrol(world.people.invite(Person("ann")))
    entry = world.people.approver("ann").to_json()
    assert (
        f"Dropped passkey {lost.id}"
        in run("policy", "add", path, "ann", "--entry", "-", stdin=entry).stdout
    )
    [changed] = Policy.from_json(path.read_text()).approvers
    assert changed.passkeys == (anew.authenticator.passkey,)
    assert changed.vouched == old.approvers[0].vouched
    assert "Approved by you" in anew.waits_to_see("/history", past).text
    assert "You cannot vote on this yet" in anew.read(waiting).text
    assert anew.reply(waiting, "decide", action="approve").status_code == 412


def test_passkeys_have_dates_and_are_removed_one_by_one(world, ann):
    at, phone = world.request(policy=world.policy("ann", threshold=1)), Visitor(ann.client)
    phone.enrol(world.people.invite(Person("ann"), add_device=True))
    assert phone.read("/account").text.count("Added on ") == 2
    assert "is not in this call’s policy" in phone.read(at).text
    assert phone.post("/passkeys/remove", id=ann.authenticator.passkey.id).status_code == 200
    assert (is_signed_in(ann), is_signed_in(phone)) == (False, True)
    last = phone.post("/passkeys/remove", id=phone.authenticator.passkey.id)
    assert last.json()["title"] == "This is your only passkey"


def test_nobody_removes_anothers_passkey(ann, bob):
    bob.post("/passkeys/remove", id=ann.authenticator.passkey.id)
    assert ann.sign_in().status_code == 200


def test_after_a_move_people_enrol_again_and_two_ports_share_no_cookie(world):
    cookies = set()
    for origin, add_device in ("http://localhost:1", False), ("http://localhost:2", True):
        with client_of(world.inbox(url=origin)) as client:
            ann, link = (
                Visitor(client, origin=origin),
                world.people.invite(Person("ann"), add_device=add_device),
            )
            begun = ann.post("/enrol/begin", invitation=link.partition("#")[2]).json()
            assert begun["create"]["excludeCredentials"] == []
            assert ann.enrol(link).status_code == 200
            cookies.add(ann.headers["cookie"].partition("=")[0])
    assert len(cookies) == 2


def test_a_state_file_that_is_deleted_comes_back_private(world, ann):
    world.state.unlink()
    assert not is_signed_in(ann)
    assert stat.S_IMODE(world.state.stat().st_mode) == 0o600
    assert Visitor(ann.client).enrol(world.people.invite(Person("ann"))).is_success


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_key_is_read_from_the_attestation_object_and_a_damaged_one_is_refused(algorithm):
    device = Authenticator(algorithm)
    whole = device.attestation_object()
    assert read_credential(whole) == (device.passkey.credential_id, device.passkey.public_key)
    for index in range(len(whole)):
        for damaged in whole[:index], whole[:index] + b"\xc2" + whole[index + 1 :]:
            with contextlib.suppress(VerificationError):
                assert read_credential(damaged)
