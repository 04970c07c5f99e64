"""A key set that a background thread keeps fresh, so that a known key never waits."""

import logging
import math
import os
import ssl
import sys
import threading
import weakref
from typing import NamedTuple, Self

from answerseal import _files
from answerseal._elapsed import elapsed
from answerseal._encoding.jcs import parse_document
from answerseal._errors import InvalidInputError
from answerseal._model import fields
from answerseal._verification.key_set import KeySet, KeysUnavailableError, key_set_of, with_revoked
from answerseal.remote._fetch import Fetched, FetchError, SourceUrl, fetch

_log = logging.getLogger("answerseal.keys")

_SLACK = 0.25  # for a fetch that ends on its deadline to be seen by those who wait for it


class RemoteKeySet:
    """The JWKS at `url`, as a `KeySource` for a `Verifier`. It is thread-safe and survives a fork.

    `url` is https, or http on loopback or with `allow_plain_http`. These are seconds:

    - `timeout` bounds a whole fetch, from name look-up to last byte.
    - `cooldown` is the least time between fetches for unknown key ids, between retries, and between
      routine fetches.
    - `max_age` is the most time between routine fetches. `Cache-Control` can shorten it.
    - `max_stale` is how long after the last good fetch its keys still serve. Time that the reply
      spent in a cache counts too. After that, and before the first fetch, verifying raises
      `KeysUnavailableError`.

    Nothing is fetched until first use. On a thread that runs an asyncio loop, verifying never
    waits: call `refresh_async` once at start-up.

    A fetch obeys `HTTPS_PROXY`, follows up to 3 redirects within the origin, and takes up to 1 MiB.
    Failures are logged to `answerseal.keys`. A revocation, once seen, is kept.
    """

    def __init__(
        self,
        url: str,
        *,
        timeout: float = 5,
        cooldown: float = 10,
        max_age: float = 300,
        max_stale: float = 3600,
        ssl_context: ssl.SSLContext | None = None,
        allow_plain_http: bool = False,
    ) -> None:
        address = SourceUrl.parse(url, fields.flag("allow_plain_http", allow_plain_http))
        policy = _Timing(timeout, cooldown, max_age, max_stale)
        for name, value in policy._asdict().items():
            if isinstance(value, bool) or not isinstance(value, int | float):
                raise fields.wrong_type(name, "a number of seconds", value)
            if not 0 < value <= 7 * 86400:
                raise InvalidInputError(name, "must be above 0 s and at most 7 days")
        if max_stale <= max_age:
            raise InvalidInputError("max_stale", f"must be more than max_age, {max_age:g} s")
        if ssl_context is not None:
            fields.instance("ssl_context", ssl_context, ssl.SSLContext)
            if not ssl_context.check_hostname:
                raise InvalidInputError("ssl_context", "must check certificates and host names")
        # The thread holds the cache and not this object, so dropping this object ends the thread.
        self._cache = _Cache(address, policy, ssl_context)
        weakref.finalize(self, self._cache.close)

    def keys_for(self, kid: str) -> KeySet:
        """The current set. An unknown `kid` may start a fetch, and wait `timeout` for it."""
        held = self._cache.held
        if kid in held.kids and elapsed() < held.fresh_until:
            return held.keys
        return self._cache.keys_for(kid)

    def refresh(self) -> KeySet:
        """Fetch now, whatever the cool-down, and return the set or raise `KeysUnavailableError`."""
        return self._cache.refresh()

    async def refresh_async(self) -> KeySet:
        """`refresh`, without blocking the event loop."""
        import asyncio

        return await asyncio.to_thread(self.refresh)

    def close(self) -> None:
        """Stop fetching. Any later use raises `KeysUnavailableError`."""
        self._cache.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<RemoteKeySet {self._cache.address}>"


class _Timing(NamedTuple):
    timeout: float
    cooldown: float
    max_age: float
    max_stale: float


class _CachedKeys(NamedTuple):
    """The last good set. It is replaced whole, so it can be read without a lock."""

    keys: KeySet = key_set_of(())
    kids: frozenset[str] = frozenset()
    fresh_until: float = -math.inf
    usable_until: float = -math.inf
    etag: str | None = None
    max_age: int | None = None


class _Cache:
    """Only its one thread fetches. Fetches are numbered, and callers wait for a number."""

    def __init__(self, address: SourceUrl, policy: _Timing, context: ssl.SSLContext | None) -> None:
        self.address, self._policy, self._context = address, policy, context
        self.held = _CachedKeys()
        self._closed = False
        self._problem: str | None = None
        self._due = -math.inf  # the next routine fetch or retry
        self._reset()
        _CACHES.add(self)

    def _reset(self) -> None:
        self._changed = threading.Condition()  # never held across the network
        self._thread: threading.Thread | None = None
        self._started = self._finished = self._wanted = 0
        self._cool_until = -math.inf

    def after_fork(self) -> None:
        """No thread refreshes the child's copy until its first use, so it must not serve stale."""
        self._reset()
        usable_until = min(self.held.usable_until, self.held.fresh_until)
        self.held = self.held._replace(fresh_until=-math.inf, usable_until=usable_until)

    def keys_for(self, kid: str) -> KeySet:
        with self._changed:
            now, before = elapsed(), self.held
            if kid not in before.kids or now >= before.usable_until:
                if now >= self._cool_until:
                    self._cool_until = now + self._policy.cooldown
                    self._wanted = self._started + 1
                self._wake(now)
                if self._finished < self._wanted and not _on_event_loop():
                    self._wait(self._wanted, self._policy.timeout)
                    if not before.kids and kid in self.held.kids:
                        self._cool_until = now  # a first fetch was not for an unknown key
            else:
                self._wake(now)
            if elapsed() >= self.held.usable_until:
                raise self._unavailable()
            return self.held.keys

    def refresh(self) -> KeySet:
        with self._changed:
            # A fetch already under way may have missed what the caller knows to be published.
            number = self._wanted = self._started + 1
            self._wake(elapsed())
            if not self._wait(number, 2 * self._policy.timeout) or self._problem or self._closed:
                raise self._unavailable()
            return self.held.keys

    def close(self) -> None:
        with self._changed:
            self._closed, self.held = True, _CachedKeys()
            self._changed.notify_all()

    def _wake(self, now: float) -> None:
        if self._thread is None and not self._closed:
            thread = threading.Thread(target=self._run, name="answerseal-jwks", daemon=True)
            thread.start()
            self._thread = thread
        elif self._started == self._finished and (self._wanted > self._started or now >= self._due):
            self._changed.notify_all()

    def _wait(self, number: int, timeout: float) -> bool:
        return self._changed.wait_for(
            lambda: self._finished >= number or self._closed, timeout + _SLACK
        )

    def _unavailable(self) -> KeysUnavailableError:
        problem = "this RemoteKeySet is closed" if self._closed else self._problem
        problem = problem or "the fetch is under way; async code awaits refresh_async() first"
        return KeysUnavailableError(f"no current keys from {self.address}: {problem}")

    def _run(self) -> None:
        while self._await_turn():
            began, held, problem = elapsed(), self.held, None
            try:
                reply = fetch(self.address, held.etag, self._policy.timeout, self._context)
                held = self._updated(held, reply, began)
            except FetchError as error:
                problem = str(error)
            except InvalidInputError as error:
                problem = f"the reply is not a usable key set ({error})"
            except Exception as error:  # such as no thread to spare; this loop must outlive it
                problem = type(error).__name__
            if problem and problem != self._problem and held.kids and not self._closed:
                _log.warning("cannot refresh the keys from %s: %s", self.address, problem)
            with self._changed:
                if not self._closed:
                    self.held = held
                # A reply that a cache has nearly used up must not make us fetch without a pause.
                soonest = began + min(self._policy.cooldown, self._policy.max_age)
                routine = max(held.fresh_until, soonest)
                self._due = elapsed() + self._policy.cooldown if problem else routine
                self._problem, self._finished = problem, self._started
                self._changed.notify_all()

    def _await_turn(self) -> bool:
        with self._changed:
            while not self._closed:
                remaining = self._due - elapsed()
                if self._wanted > self._started or remaining <= 0:
                    self._started += 1
                    return True
                self._changed.wait(remaining)
            return False

    def _updated(self, held: _CachedKeys, reply: Fetched, began: float) -> _CachedKeys:
        policy = self._policy
        if reply.age >= policy.max_stale:
            raise FetchError("the reply is from a cache, and its Age is past max_stale")
        keys, etag, max_age = held.keys, reply.etag, reply.max_age
        if reply.body is None:  # a 304 need not repeat its headers
            etag, max_age = etag or held.etag, held.max_age if max_age is None else max_age
        else:
            # JWKS only: a key that merely appears in some page must not be trusted.
            text = _files.decode_text(reply.body, "keys")
            fetched = KeySet.from_dict(parse_document(text, "keys"))
            # Revocation is for good, so a lagging replica or cache cannot bring a key back.
            keys = with_revoked(fetched, held.keys.revoked_kids)
        usable_until = began + policy.max_stale - reply.age
        if keys == held.keys:  # an older copy of the same keys takes no time away from them
            usable_until = max(usable_until, held.usable_until)
        lifetime = policy.max_age if max_age is None else max_age - reply.age
        lifetime = min(max(lifetime, policy.cooldown), policy.max_age)
        kids = frozenset((*keys.kids, *keys.retired_kids, *keys.revoked_kids))
        return _CachedKeys(
            keys, kids, min(began + lifetime, usable_until), usable_until, etag, max_age
        )


def _on_event_loop() -> bool:
    asyncio = sys.modules.get("asyncio")
    try:
        return asyncio is not None and asyncio.get_running_loop() is not None
    except (RuntimeError, AttributeError):  # no loop, or another thread is still importing it
        return False


def _after_fork() -> None:
    for cache in _CACHES:
        cache.after_fork()


_CACHES: weakref.WeakSet[_Cache] = weakref.WeakSet()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_after_fork)
