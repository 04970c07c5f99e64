import datetime
import gzip
import ipaddress
import select
import socket
import ssl
import threading
import time

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as s
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from answerseal import InvalidInputError
from answerseal.remote import KeysUnavailableError, RemoteKeySet, _fetch
from tests.remote.source import Handler, Source, eventually


def refresh(url, **settings):
    with RemoteKeySet(url, **settings) as remote:
        return remote.refresh()


def redirect(location):
    return lambda request: request.reply(302, {"Location": location})


@pytest.fixture
def secure(tmp_path, keyring):
    """An HTTPS source, with a `trust` context for its self-signed certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    pem = (
        builder.add_extension(address, False)
        .sign(key, hashes.SHA256())
        .public_bytes(s.Encoding.PEM)
    )
    private = key.private_bytes(s.Encoding.PEM, s.PrivateFormat.PKCS8, s.NoEncryption())
    (tmp_path / "tls.pem").write_bytes(private + pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.pem")
    with Source(keyring, context) as source:
        source.trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        source.trust.load_verify_locations(cadata=pem.decode())
        yield source


def test_https_checks_the_certificate_and_the_host_name(secure, keyring, monkeypatch):
    monkeypatch.setattr(ssl, "_create_default_https_context", ssl._create_unverified_context)
    assert refresh(secure.url, ssl_context=secure.trust) == keyring.public_keys()
    with pytest.raises(KeysUnavailableError, match="not trusted"):
        refresh(secure.url)
    with pytest.raises(KeysUnavailableError, match="Hostname mismatch"):
        refresh(secure.url.replace("127.0.0.1", "localhost"), ssl_context=secure.trust)
    with pytest.raises(InvalidInputError, match="must check certificates"):
        RemoteKeySet(secure.url, ssl_context=ssl._create_unverified_context())


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("http://keys.invalid/jwks", "https off loopback"),
        ("http://localhost.invalid/", "https off loopback"),
        ("http://127.0.0.1.invalid/", "https off loopback"),
        ("http://192.0.2.1/", "https off loopback"),
        ("https://me:hunter2@keys.invalid/", "user name or password"),
        ("file:///keys.json", "https://"),
        ("keys.invalid/jwks", "https://"),
        ("https://keys.invalid:hunter2/", "https://"),
        ("https://keys.invalid/a\r\nb", "https://"),
        (None, "not None"),
    ],
)
def test_an_address_off_the_policy_is_refused_as_text(url, cause):
    with pytest.raises(InvalidInputError, match=cause) as caught:
        RemoteKeySet(url)
    assert "hunter2" not in str(caught.value)


def test_a_redirect_is_followed_within_the_origin_only(source, secure, keyring):
    secure.routes = {"/here": redirect("/jwks"), "/plain": redirect(source.url)}
    source.routes = {"/away": redirect(secure.url), "/loop": redirect("/loop")}
    trust = {"ssl_context": secure.trust}
    for url in secure.url.replace("jwks", "plain"), source.url.replace("jwks", "away"):
        with pytest.raises(KeysUnavailableError, match="another origin"):
            refresh(url, **trust)
    assert [request.path for request in secure.requests + source.requests] == ["/plain", "/away"]
    assert refresh(secure.url.replace("jwks", "here"), **trust) == keyring.public_keys()
    with pytest.raises(KeysUnavailableError, match="more than 3 times"):
        refresh(source.url.replace("jwks", "loop"))


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nX: ", b"HTTP/1.0 200 OK\r\n\r\n"])
def test_a_reply_that_drips_is_cut_at_the_deadline(source, start):
    cut = threading.Event()

    def drip(request):
        try:
            request.wfile.write(start)
            for _ in range(3000):
                request.wfile.write(b" ")
                time.sleep(0.01)
        except OSError:
            cut.set()

    source.routes["/jwks"] = drip
    with pytest.raises(KeysUnavailableError, match=r"no complete reply within 0\.5 s"):
        refresh(source.url, timeout=0.5)
    eventually(cut.is_set)


def test_a_name_look_up_that_hangs_is_left_behind(source, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: release.wait(30) and [])
    with pytest.raises(KeysUnavailableError, match="no complete reply"):
        refresh(source.url, timeout=0.2)
    release.set()


@pytest.mark.parametrize("declared", [True, False])
def test_a_reply_has_a_size_cap(source, keyring, declared):
    def serve(size):
        source.body = keyring.public_keys().to_json().encode().ljust(size)
        source.headers = {"Content-Length": size} if declared else {}
        return refresh(source.url)

    assert serve(2**20) == keyring.public_keys()
    with pytest.raises(KeysUnavailableError, match="larger than 1,048,576 bytes"):
        serve(2**20 + 1)


def test_only_a_public_jwks_is_trusted(source, keyring, tmp_path):
    keyring.save(tmp_path / "keyring.json")
    public = ed25519.Ed25519PrivateKey.generate().public_key()
    page = b"A comment: " + public.public_bytes(s.Encoding.OpenSSH, s.PublicFormat.OpenSSH)
    private = (tmp_path / "keyring.json").read_bytes()
    for source.body, cause in (page, "not JSON"), (private, "is a private key"):
        with pytest.raises(KeysUnavailableError, match=cause):
            refresh(source.url)


def test_a_query_is_sent_and_never_shown(source):
    source.status = 403
    with RemoteKeySet(source.url + "?signature=hunter2") as remote:
        with pytest.raises(KeysUnavailableError, match="HTTP 403") as caught:
            remote.refresh()
        assert "hunter2" not in repr(remote) + str(caught.value)
    assert source.requests[0].path == "/jwks?signature=hunter2"


def test_https_proxy_is_tunnelled_through_but_not_for_loopback(source, secure, monkeypatch):
    def tunnel(request):
        source.requests.append(request)
        with socket.create_connection(secure.server_address) as upstream:
            request.reply(200, {})
            peers = {request.connection: upstream, upstream: request.connection}
            while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)

    monkeypatch.setattr(Handler, "do_CONNECT", tunnel, raising=False)
    monkeypatch.setenv("https_proxy", f"http://me:p%40ss@127.0.0.1:{source.server_port}")
    monkeypatch.setenv("no_proxy", "")
    refresh(secure.url, ssl_context=secure.trust)
    assert not source.requests
    monkeypatch.setattr(_fetch, "is_loopback", lambda _: False)
    assert refresh(secure.url, ssl_context=secure.trust) == secure.keyring.public_keys()
    [request] = source.requests
    assert request.path == f"127.0.0.1:{secure.server_port}"
    assert request.headers["Proxy-Authorization"] == "Basic bWU6cEBzcw=="


def test_a_gzip_jwks_is_read(source, keyring):
    source.headers = {"Content-Encoding": "GZIP"}
    source.body = gzip.compress(keyring.public_keys().to_json().encode())
    assert refresh(source.url) == keyring.public_keys()


@pytest.mark.parametrize(
    ("encoding", "body", "cause"),
    [
        ("gzip", gzip.compress(b" " * 2**24), "larger than 1,048,576 bytes"),
        ("gzip", gzip.compress(b"{}")[:-6], "does not unpack"),
        ("gzip", b"{}", "does not unpack"),
        ("br", b"\x8b\x00", "compressed with br"),
        ("identity", gzip.compress(b"{}"), "compressed"),
    ],
    ids=["too large", "cut", "not gzip", "brotli", "not marked"],
)
def test_a_compressed_reply_that_cannot_be_read_names_the_cause(source, encoding, body, cause):
    source.headers, source.body = {"Content-Encoding": encoding}, body
    with pytest.raises(KeysUnavailableError, match=cause):
        refresh(source.url)
