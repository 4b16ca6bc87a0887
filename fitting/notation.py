"""Numbers and units as an engineer writes them."""

import math
import sys

WRITTEN_DIGITS = 6


def as_written(value: float) -> float:
    """A value as it goes into the user's files."""
    return float(f"{value:.{WRITTEN_DIGITS}g}")


def readable(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant figures, with an exponent only for the very large and very small."""
    if value is None or math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e10:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(digits - 1 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def digits_for(value: float, interval: tuple[float, float] | None) -> int:
    """Enough significant figures to tell the ends of a narrow interval apart."""
    width = interval[1] - interval[0] if interval else 0.0
    if not 0 < width < abs(value) < math.inf:
        return 4
    return min(max(4, math.ceil(math.log10(abs(value) / width)) + 2), sys.float_info.dig)


def span(interval: tuple[float, float] | None, digits: int = 4) -> str | None:
    if interval is None:
        return None
    digits = max(digits, digits_for(sum(interval) / 2, interval))
    return " to ".join(readable(end, digits) for end in interval)


def limits(interval: tuple[float, float] | None, digits: int = 4) -> str | None:
    """As `span`, for an interval that may be open at one end."""
    if interval is None or math.isinf(interval[0]) == math.isinf(interval[1]):
        return span(interval, digits)
    low, high = (readable(end, digits) for end in interval)
    return f"at least {low}" if math.isinf(interval[1]) else f"at most {high}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{readable(100 * share)}%"


def change(start: float, value: float) -> str:
    """As a percentage, or nothing where that would mislead."""
    comparable = start * value > 0 and abs(value) < 100 * abs(start)
    return f"{value / start - 1:+.1%}" if comparable else ""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def printed_unit(unit: str) -> str:
    return unit.replace("*", "·").replace("^2", "²").replace("^3", "³").replace("degC", "°C")


def with_unit(name: str, unit: str) -> str:
    return f"{name} [{printed_unit(unit)}]" if unit else name
