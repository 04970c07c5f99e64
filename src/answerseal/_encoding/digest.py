"""Labels, and the labelled digest that keeps one kind of value from standing for another."""

from hashlib import sha256

from answerseal._encoding import cbor


def label(name: str) -> str:
    return "answerseal/v1/" + name


def preimage(name: str, *fields: cbor.Item) -> bytes:
    return cbor.encode([label(name), *fields])


def digest(name: str, *fields: cbor.Item) -> bytes:
    return sha256(preimage(name, *fields)).digest()
