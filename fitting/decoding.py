"""Bytes to text, for studies and logs alike."""

import math


def decode(data: bytes) -> tuple[str, str] | None:
    """The text and its encoding, or None for bytes that are no text. Valid UTF-8 is always UTF-8."""
    from charset_normalizer import from_bytes

    # A charset that the text names for itself is often left over from before it was saved again.
    readings = from_bytes(
        data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf, preemptive_behaviour=False
    )
    # Windows-1252 fits nearly any bytes, so it comes last however well it reads.
    reading = min(readings, key=lambda one: one.encoding == "cp1252", default=None)
    if reading is None:
        return None
    return str(reading).removeprefix("\ufeff"), reading.encoding.replace("utf_8", "utf_8_sig")
