"""Unpadded base64url with one spelling for each byte string."""

from binascii import a2b_base64, b2a_base64

_TO_URL = bytes.maketrans(b"+/", b"-_")
_PADDING = ("", "", "==", "=")
# By length modulo 4: the last characters whose unused bits are zero.
_CLEAN_ENDINGS = ("", "", "AQgw", "AEIMQUYcgkosw048")


def encode(data: bytes) -> str:
    return b2a_base64(data, newline=False).translate(_TO_URL).rstrip(b"=").decode()


def decode(text: str) -> bytes:
    """The bytes that `text` spells. Raises ValueError, naming the cause, for any other spelling."""
    rest = len(text) % 4
    # Python's decoder takes the standard alphabet, so that alphabet's marks are refused first.
    standard = "+" in text or "/" in text or "=" in text
    if not standard and (not rest or text[-1] in _CLEAN_ENDINGS[rest]):
        try:
            padded = text.replace("-", "+").replace("_", "/") + _PADDING[rest]
            return a2b_base64(padded, strict_mode=True)
        except ValueError:
            pass
    raise ValueError(_cause(text))


def _cause(text: str) -> str:
    if " " in text or "\n" in text or "\r" in text or "\t" in text:
        return "it holds white space, such as a trailing newline"
    if "=" in text:
        return "it has '=' padding"
    if "+" in text or "/" in text:
        return "it uses '+' or '/' where base64url has '-' and '_'"
    if not (text.isascii() and text.replace("-", "A").replace("_", "A").isalnum()):
        return "it holds a character outside base64url"
    if len(text) % 4 == 1:
        return "no base64url text has its length, so it may have been cut"
    return "its last character has unused bits set, so it may have been cut or changed"
