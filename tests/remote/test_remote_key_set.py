import asyncio
import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from answerseal import InvalidInputError, Verifier
from answerseal.remote import KeysUnavailableError, RemoteKeySet, _key_set
from answerseal.signing import Keyring, Signer
from tests.remote.source import eventually
from tests.signing.keys import outcome
from tests.support import Clock


@pytest.fixture
def elapsed(monkeypatch):
    monkeypatch.setattr(_key_set, "elapsed", clock := Clock(0))
    return clock


@pytest.fixture
def remote(source, elapsed):
    with RemoteKeySet(source.url, timeout=20) as remote:
        yield remote


@pytest.fixture
def check(remote, at, call):
    """How a fresh token of this keyring fares with the remote key set."""
    verify = Verifier(remote).verify_approval_token
    return lambda keyring: outcome(verify, Signer(keyring).mint_approval_token(at, call), at, call)


def settled(remote):
    """Waits until no fetch is due or under way."""
    cache = remote._cache
    eventually(
        lambda: (
            cache._finished == cache._started >= cache._wanted and cache._due > _key_set.elapsed()
        )
    )


def test_the_first_use_fetches_once_however_many_threads_ask(source, keyring, check):
    assert not source.requests
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(check, [keyring] * 100)) == {"ok"}
    assert len(source.requests) == 1


def test_a_flood_of_unknown_key_ids_makes_one_fetch_per_cool_down(source, check, elapsed):
    for elapsed.now, fetches in (0, 1), (9.9, 1), (10, 2), (19.9, 2), (20, 3):
        with ThreadPoolExecutor(16) as pool:
            assert set(pool.map(check, [Keyring.generate() for _ in range(50)])) == {"unknown_key"}
        assert len(source.requests) == fetches


def test_a_new_key_is_fetched_when_first_seen(source, keyring, check):
    assert check(keyring) == "ok"
    keyring.activate(keyring.stage())
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(check, [keyring] * 8)) == {"ok"}
    assert len(source.requests) == 2


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, 300),
        ({"Cache-Control": "public, Max-Age=60"}, 60),
        ({"Cache-Control": "max-age=60", "Age": "15"}, 45),
        ({"Cache-Control": "s-maxage=20, max-age=31536000"}, 300),
        ({"Cache-Control": "max-age=60, no-store"}, 10),
        ({"Cache-Control": "max-age=0"}, 10),
        ({"Cache-Control": "max-age=soon", "Age": "-5"}, 300),
    ],
)
def test_cache_control_sets_the_next_fetch_within_bounds(
    source, remote, keyring, check, elapsed, headers, seconds
):
    source.headers = headers
    for elapsed.now, fetches in (0, 1), (seconds - 0.1, 1), (seconds, 2):
        assert check(keyring) == "ok"
        settled(remote)
        assert len(source.requests) == fetches


def test_an_unchanged_set_is_renewed_by_its_etag(source, remote, keyring, check, elapsed):
    for elapsed.now in 0, 3000, 6000:
        assert remote.refresh() == keyring.public_keys()
    assert [request.status for request in source.requests] == [200, 304, 304]
    assert check(keyring) == "ok"


def test_a_known_key_never_waits_on_the_network(source, remote, keyring, check, elapsed):
    remote.refresh()
    source.open.clear()
    elapsed.now = 301
    with ThreadPoolExecutor(1) as pool:
        stranger = pool.submit(check, Keyring.generate())
        eventually(lambda: len(source.requests) == 2)
        assert check(keyring) == "ok"
        assert remote._cache._finished == 1
        source.open.set()
        assert stranger.result() == "unknown_key"


@pytest.mark.parametrize(("status", "body"), [(500, None), (200, b"<html>"), (200, b'{"keys":[]}')])
def test_when_the_source_fails_known_keys_work_for_a_bounded_time(
    source, remote, keyring, check, elapsed, caplog, status, body
):
    remote.refresh()
    source.status, source.body = status, body
    for elapsed.now, fetches in (300, 2), (309, 2), (310, 3), (3599, 4):
        assert check(keyring) == "ok"
        settled(remote)
        assert len(source.requests) == fetches
    assert caplog.text.count("cannot refresh the keys") == 1
    elapsed.now = 3600
    for _ in range(20):
        with pytest.raises(KeysUnavailableError, match=r"HTTP 500|not a usable key set"):
            check(keyring)
    assert len(source.requests) == 5
    source.status, source.body, elapsed.now = 200, None, 3610
    assert check(keyring) == "ok"


def test_an_idle_verifier_learns_of_a_revocation_by_itself(source, keyring):
    with RemoteKeySet(source.url, max_age=0.05) as remote:
        [kid] = remote.refresh().kids
        keyring.revoke(kid)
        seen = len(source.requests)
        eventually(lambda: len(source.requests) >= seen + 2)
        assert remote.keys_for(kid).revoked_kids == (kid,)


def test_a_lagging_replica_cannot_bring_a_revoked_key_back(source, remote, keyring):
    old, kid = keyring.public_keys().to_json().encode(), keyring.active_kid
    keyring.revoke(kid)
    remote.refresh()
    source.body = old
    assert remote.refresh().revoked_kids == (kid,)


def test_nothing_waits_on_an_event_loop(source, remote, keyring, check):
    async def main():
        source.open.clear()
        with pytest.raises(KeysUnavailableError, match="refresh_async"):
            check(keyring)
        refreshing = asyncio.create_task(remote.refresh_async())
        await asyncio.sleep(0.05)
        assert not refreshing.done()
        source.open.set()
        await refreshing
        assert check(keyring) == "ok"

        source.open.clear()
        _key_set.elapsed.now += 10
        keyring.activate(keyring.stage())
        assert check(keyring) == "unknown_key"
        source.open.set()
        assert await asyncio.to_thread(check, keyring) == "ok"

    asyncio.run(main())


def test_the_thread_ends_when_the_set_is_closed_or_dropped(source, keyring):
    closed, dropped = RemoteKeySet(source.url), RemoteKeySet(source.url)
    closed.refresh(), dropped.refresh()
    threads = closed._cache._thread, dropped._cache._thread
    closed.close()
    del dropped
    gc.collect()
    eventually(lambda: not any(thread.is_alive() for thread in threads))
    with pytest.raises(KeysUnavailableError, match="closed"):
        closed.keys_for(keyring.active_kid)


def test_a_forked_worker_goes_on_refreshing(source):
    script = """if True:
        import os, sys, time
        from answerseal.remote import RemoteKeySet
        remote = RemoteKeySet(sys.argv[1], max_age=0.05)
        [kid] = remote.refresh().kids
        if os.fork():
            remote.close()
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        print(flush=True)
        input()
        time.sleep(0.05)
        print(*remote.keys_for(kid).revoked_kids)
    """
    kid, pipe = source.keyring.active_kid, subprocess.PIPE
    command = [sys.executable, "-c", script, source.url]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        process.stdout.readline()
        source.keyring.revoke(kid)
        assert process.communicate("\n", timeout=30)[0].strip() == kid


@pytest.mark.parametrize(
    "setting",
    [{"timeout": 0}, {"cooldown": "1"}, {"max_age": float("nan")}, {"max_stale": 300}],
    ids=lambda setting: next(iter(setting)),
)
def test_a_bad_setting_is_named(source, setting):
    with pytest.raises(InvalidInputError) as caught:
        RemoteKeySet(source.url, **setting)
    assert [caught.value.field] == list(setting)


@pytest.mark.parametrize("age", ["2592000", "3600", "0, 2592000", "2592000 ", "9" * 30])
def test_a_reply_that_a_cache_held_past_max_stale_is_not_trusted(source, keyring, check, age):
    source.headers = {"Age": age}
    with pytest.raises(KeysUnavailableError, match="Age is past max_stale"):
        check(keyring)


@pytest.mark.parametrize("age", [1000, 3599])
def test_age_counts_toward_max_stale(source, remote, keyring, check, elapsed, age):
    source.headers = {"Age": age}
    remote.refresh()
    source.status, elapsed.now = 500, 3600 - age - 0.5
    assert check(keyring) == "ok"
    elapsed.now = 3600 - age
    with pytest.raises(KeysUnavailableError, match="HTTP 500"):
        check(keyring)


def test_a_caches_not_modified_renews_the_keys_only_by_what_its_age_leaves(
    source, remote, keyring, check, elapsed
):
    remote.refresh()
    for elapsed.now, age in (10, 3000), (3000, 3000):
        source.routes["/jwks"] = lambda request, age=age: request.reply(304, {"Age": age})
        remote.refresh()
        assert remote._cache.held.usable_until == 3600
    source.routes["/jwks"] = lambda request: request.reply(500, {})
    elapsed.now = 3600
    with pytest.raises(KeysUnavailableError):
        check(keyring)
