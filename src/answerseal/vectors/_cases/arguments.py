"""Section 3. Every canonical text here is written out, not computed."""

from collections.abc import Iterator

from answerseal.vectors._cases.values import call_case
from answerseal.vectors._parts import KIB, VectorCall, refused
from answerseal.vectors._schema import INVALID, Json

_LIMIT = 8 * KIB * KIB

# Pairs of a spelling and its canonical form. The sampled cases draw on these two tables, so a
# new pair goes in `_documents`.
NUMBERS = {
    "zeros": [("0", "0"), ("-0", "0"), ("0.0", "0"), ("-0.0", "0"), ("0e10", "0")],
    "whole-doubles": [("1.0", "1"), ("1E2", "100"), ("-25e-1", "-2.5"), ("12.50e+1", "125")],
    "big-integers": [
        (digits, digits)
        for digits in ("9007199254740993", "-9223372036854775809", "18446744073709551617")
    ],
    "integer-of-22-digits": [("1" + "0" * 21, "1" + "0" * 21)],
    "big-doubles-round": [
        ("9007199254740993.0", "9007199254740992"),
        ("9007199254740995e0", "9007199254740996"),
        ("18446744073709551616.0", "18446744073709552000"),
    ],
    "large-exponents": [("1e20", "1" + "0" * 20), ("1e21", "1e+21"), ("1e23", "1e+23")],
    "small-exponents": [("1e-6", "0.000001"), ("0.0000001", "1e-7"), ("-1.5e-5", "-0.000015")],
    "shortest-digits": [("0.10000000000000001", "0.1"), ("0.30000000000000004",) * 2],
    "extremes": [("1.7976931348623157e308", "1.7976931348623157e+308"), ("4.9e-324", "5e-324")],
    "underflow": [("1e-400", "0"), ("-1e-400", "0")],
}
OTHERS = {
    "literals": [("true", "true"), ("false", "false"), ("null", "null"), ('"1"', '"1"')],
    "empty-containers": [("[ ]", "[]"), ("{ }", "{}"), ("[null]", "[null]"), ('""', '""')],
    "short-escapes": [(r'"\u0008\u0009\u000a\u000c\u000d\u0022\u005c"', r'"\b\t\n\f\r\"\\"')],
    "control-escapes": [(r'"\u0000\u000B\u001F"', r'"\u0000\u000b\u001f"')],
    "needless-escapes": [(r'"\/\u0041\u007f\u2028<"', '"/A\x7f\u2028<"')],
    "surrogate-pair": [(r'"\uD83D\ude00"', '"\U0001f600"')],
    "not-normalised": [(r'"\ufeffe\u0301\u00e9\uffff"', '"\ufeffe\u0301\u00e9\uffff"')],
}

_REFUSED_VALUES = {
    "nan": "NaN",
    "infinity": "Infinity",
    "minus-infinity": "-Infinity",
    "overflow": "1.8e308",
    "negative-overflow": "-1e400",
    "leading-zero": "01",
    "leading-plus": "+1",
    "leading-point": ".5",
    "trailing-point": "1.",
    "bare-minus": "-",
    "bare-exponent": "1e",
    "hex-number": "0x10",
    "digit-separator": "1_000",
    "arabic-digit": "1\u0661",
    "capital-literal": "True",
    "single-quotes": "'x'",
    "raw-line-break": '"\n"',
    "unknown-escape": r'"\x41"',
    "short-unicode-escape": r'"\u41"',
    "signed-unicode-escape": r'"\u+041"',
    "lone-high-surrogate": r'"\ud800"',
    "lone-low-surrogate": r'"\udc00"',
    "reversed-surrogates": r'"\ude00\ud83d"',
    "trailing-comma-in-array": "[1,]",
    "nested-duplicate-key": '[{"b":1,"b":1}]',
    "integer-of-1001-digits": "1" + "0" * 1000,
    "129-levels-of-arrays": "[" * 128 + "]" * 128,
    "129-levels-of-objects": '{"a":' * 127 + "{}" + "}" * 127,
    "100000-levels": "[" * 100_000 + "]" * 100_000,
}
_REFUSED_TEXTS = {
    "duplicate-key": '{"a":1,"a":2}',
    "duplicate-key-escaped": r'{"a":1,"\u0061":1}',
    "duplicate-proto": '{"__proto__":1,"__proto__":1}',
    "lone-surrogate-in-key": r'{"\ud800":1}',
    "top-level-array": "[]",
    "top-level-null": "null",
    "top-level-number": "1",
    "top-level-string": '"{}"',
    "byte-order-mark": "\ufeff{}",
    "only-a-byte-order-mark": "\ufeff",
    "only-a-no-break-space": "\u00a0",
    "form-feed": "{\f}",
    "trailing-comma": '{"a":1,}',
    "comment": "{/**/}",
    "unquoted-key": "{a:1}",
    "two-documents": "{}{}",
    "cut": '{"a":1',
}


def _member(value: str) -> str:
    return f'{{"a":{value}}}'


def _documents() -> dict[str, VectorCall]:
    return {
        "empty-text": VectorCall("", "{}"),
        "only-white-space": VectorCall(" \t\r\n", "{}"),
        "white-space": VectorCall(' {\r\n\t"a" : [ 1 , 2 ] }\n', '{"a":[1,2]}'),
        "keys-sorted-at-every-level": VectorCall(
            '{"b":[{"d":1,"c":2},3,1],"a":0}', '{"a":0,"b":[{"c":2,"d":1},3,1]}'
        ),
        "keys-by-code-unit": VectorCall(
            '{"a":0,"aa":0,"B":0,"":0,"_":0}', '{"":0,"B":0,"_":0,"a":0,"aa":0}'
        ),
        "keys-that-look-like-numbers": VectorCall('{"2":0,"10":0,"1":0}', '{"1":0,"10":0,"2":0}'),
        "keys-sorted-unescaped": VectorCall(r'{"A":0,"\n":0,"\"":0}', r'{"\n":0,"\"":0,"A":0}'),
        "keys-in-utf16-order": VectorCall(
            '{"\uffff":1,"\U0001f600":2}', '{"\U0001f600":2,"\uffff":1}'
        ),
        "keys-not-normalised": VectorCall('{"\u00e9":1,"e\u0301":2}', '{"e\u0301":2,"\u00e9":1}'),
        "keys-special-in-javascript": VectorCall(
            '{"__proto__":{"a":1},"constructor":2,"toJSON":3}'
        ),
        "integers-of-1000-digits": VectorCall(_member(f"[{'9' * 1000},-{'9' * 1000}]")),
        "fraction-of-2000-digits": VectorCall(_member("1." + "0" * 2000), _member("1")),
        "128-levels-of-arrays": VectorCall(_member("[" * 127 + "1" + "]" * 127)),
        "128-levels-of-objects": VectorCall('{"a":' * 127 + "{}" + "}" * 127),
        "brackets-in-a-string": VectorCall(_member('"' + "[" * 600 + '"')),
        "at-size-limit": VectorCall(_member('"' + "x" * (_LIMIT - 8) + '"')),
    }


def cases() -> Iterator[Json]:
    for name, pairs in (NUMBERS | OTHERS).items():
        given, canonical = (_member(f"[{','.join(side)}]") for side in zip(*pairs, strict=True))
        yield call_case(name, VectorCall(given, canonical))
    for name, call in _documents().items():
        yield call_case(name, call)
    texts = _REFUSED_TEXTS | {name: _member(value) for name, value in _REFUSED_VALUES.items()}
    texts |= {
        "text-past-size-limit": "{}" + " " * (_LIMIT - 1),
        "white-space-past-size-limit": " " * (_LIMIT + 1),
        "bytes-past-size-limit": _member('"' + "\u20ac" * ((_LIMIT - 8) // 3) + '"') + " ",
        # 1e20 grows by 17 characters, which takes the canonical form one past the limit.
        "canonical-past-size-limit": _member('[1e20,"' + "x" * (_LIMIT - 31) + '"]'),
    }
    for name, text in texts.items():
        yield refused(name, "call_digest", {"call": VectorCall(text).given()}, INVALID)
