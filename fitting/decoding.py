"""Bytes to text, for studies and logs alike."""

import math

# Latin-1 stands for Windows-1252 with one of the five bytes that it lacks.
_CODECS = {"utf_8": "utf_8_sig", "utf_16": "utf_16", "cp1252": "cp1252", "latin_1": "cp1252"}


def decode(data: bytes) -> tuple[str, str] | None:
    """The text and its encoding, or None for bytes that are no text. Valid UTF-8 is always UTF-8."""
    from charset_normalizer import from_bytes

    # A charset that the text names for itself is often left over from before it was saved again.
    readings = from_bytes(data, cp_isolation=list(_CODECS), threshold=math.inf, preemptive_behaviour=False)
    # Windows-1252 fits any bytes, so it comes last however well it reads.
    encoding = min((_CODECS[one.encoding] for one in readings), key="cp1252".__eq__, default=None)
    return None if encoding is None else (data.decode(encoding, "replace"), encoding)
