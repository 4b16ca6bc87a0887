"""Units as loggers spell them. What a spelling means depends on the quantity: `g`, `lb`, `kn`.

The common ones are tabled, because pint takes longer to load than a log does to read. It converts the rest.
"""

import functools
import math
import re
import unicodedata
from typing import Any, Literal, NamedTuple

from jaxbeam.keys import ATMOSPHERE

Quantity = Literal[
    "time", "length", "speed", "acceleration", "force", "pressure", "temperature", "angle", "angular rate",
    "volume", "mass", "energy", "torque", "dimensionless",
]  # fmt: skip

SI_UNITS: dict[Quantity, str] = {
    "time": "s",
    "length": "m",
    "speed": "m/s",
    "acceleration": "m/s^2",
    "force": "N",
    "pressure": "Pa",
    "temperature": "°C",
    "angle": "rad",
    "angular rate": "rad/s",
    "volume": "m^3",
    "mass": "kg",
    "energy": "J",
    "torque": "N*m",
    "dimensionless": "-",
}


class Conversion(NamedTuple):
    """SI value = logged value * scale + offset."""

    scale: float
    offset: float = 0.0


GRAVITY, _INCH, _FOOT, _POUND = 9.80665, 0.0254, 0.3048, 0.45359237
_LBF = _POUND * GRAVITY
_PSI = _LBF / _INCH**2


def _spellings(groups: dict[str, float]) -> dict[str, Conversion]:
    return {name: Conversion(scale) for names, scale in groups.items() for name in names.split()}


def _per(units: dict[str, Conversion], divisors: dict[str, float]) -> dict[str, Conversion]:
    return {
        name + divisor: Conversion(unit.scale / time.scale)
        for name, unit in units.items()
        for divisor, time in _spellings(divisors).items()
    }


def _products(firsts: dict[str, float], seconds: dict[str, float]) -> dict[str, Conversion]:
    """Each pair run together and with a hyphen: `Nm`, `N-m`."""
    return {
        first + joint + second: Conversion(one.scale * other.scale)
        for first, one in _spellings(firsts).items()
        for second, other in _spellings(seconds).items()
        for joint in ("", "-")
    }


_LENGTH = _spellings(
    {
        "m meter meters metre metres": 1,
        "mm millimeter millimeters millimetre millimetres": 1e-3,
        "cm": 1e-2,
        "um μm micron microns": 1e-6,
        "km": 1e3,
        'in inch inches "': _INCH,
        "mil mils thou": _INCH / 1000,
        "ft foot feet": _FOOT,
        "mi mile miles": 1609.344,
    }
)
_ANGLE = _spellings({"rad radian radians": 1, "deg ° degree degrees": math.pi / 180, "rev": math.tau})
_PRESSURE = _spellings({"pa": 1, "hpa mbar": 100, "kpa": 1e3, "mpa": 1e6, "bar": 1e5, "psi": _PSI})
_PER_TIME = {"/s /sec /second s-1": 1.0, "/min": 60.0, "/h /hr /hour h-1": 3600.0}

_KNOWN: dict[Quantity, dict[str, Conversion]] = {
    "time": _spellings(
        {
            "s sec secs second seconds sek": 1,
            "ms msec millis millisecond milliseconds": 1e-3,
            "us μs usec micros microsecond microseconds": 1e-6,
            "ns nanoseconds": 1e-9,
            "min mins minute minutes": 60,
            "h hr hrs hour hours": 3600,
            "day days": 86400,
        }
    ),
    "length": _LENGTH,
    "speed": _per(_LENGTH, _PER_TIME)
    | _spellings(
        {
            "mps": 1,
            "mmps": 1e-3,
            "kmh kph kmph": 1 / 3.6,
            "mph": 0.44704,
            "ips": _INCH,
            "fps": _FOOT,
            "kt kts knot knots": 1852 / 3600,
        }
    ),
    "acceleration": _per(_LENGTH, {"/s2 /sec2 /s/s /sec/sec s-2": 1})
    | _spellings({"g gs g's gn": GRAVITY, "mg": GRAVITY / 1000, "mps2 ms2": 1}),
    "force": _spellings(
        {
            "n newton newtons": 1,
            "dan": 10,
            "kn": 1e3,
            "lbf lb lbs lbsf pound pounds": _LBF,
            "kip kips": 1000 * _LBF,
            "kgf kg kp": GRAVITY,
        }
    ),
    "pressure": _PRESSURE
    | {
        name + mark: Conversion(unit.scale, offset)
        for name, unit in _PRESSURE.items()
        for marks, offset in (("a abs absolute", 0.0), ("g gauge gage", ATMOSPHERE))
        for mark in marks.split()
    }
    | _spellings({"atm": ATMOSPHERE}),
    "temperature": {
        prefix + name: unit
        for prefix in ("", "°", "deg", "degree", "degrees")
        for names, unit in (
            ("c celsius", Conversion(1)),
            ("f fahrenheit", Conversion(5 / 9, -160 / 9)),
            ("k kelvin", Conversion(1, -273.15)),
        )
        for name in names.split()
    },
    "angle": _ANGLE,
    "angular rate": _per(_ANGLE, _PER_TIME) | _spellings({"rpm": math.tau / 60, "dps": math.pi / 180}),
    "volume": _spellings(
        {"m3": 1, "l liter liters litre litres dm3": 1e-3, "ml cc cm3": 1e-6, "in3": _INCH**3}
    ),
    "mass": _spellings({"kg": 1, "g gram grams": 1e-3, "lb lbs lbm pound pounds": _POUND, "oz": _POUND / 16}),
    "energy": _spellings({"j joule joules": 1, "kj": 1e3}),
    "torque": _products({"n": 1, "dan": 10, "kn": 1e3, "kgf kg kp": GRAVITY}, {"m": 1})
    | _products({"lb lbs lbf": _LBF}, {"ft": _FOOT, "in": _INCH})
    | _products({"ft": _FOOT, "in": _INCH}, {"lb lbs lbf": _LBF}),
    "dimensionless": _spellings({"- 1 none ratio": 1, "% percent pct": 0.01}),
}
# Not convertible, but they show that a header cell holds a unit.
_OTHER = frozenset(("v", "mv", "volt", "volts", "a", "ma", "hz", "w", "kw", "hp", "counts", "kw/m2"))
# Pint takes radians for a plain number, so it would read Hz as rad/s.
_TABLE_ONLY = ("angle", "angular rate", "dimensionless", "temperature")
_FACTOR = re.compile(r"(\d+\.?\d*(?:e[-+]?\d+)?)[ *]+(\S.*)", re.IGNORECASE)
_PLAIN_PRODUCT = re.compile(r"[^\W\d]{1,30}(\^-?\d)?([ */][^\W\d]{1,30}(\^-?\d)?){0,4}")


def _key(unit: str) -> str:
    unit = unicodedata.normalize("NFKC", unit.replace("º", "°")).lower().replace("−", "-")
    return re.sub(r"[\s^*·⋅._()]", "", re.sub(r"[ _]per[ _]", "/", unit))


def quantities_of(unit: str) -> list[Quantity]:
    """What a common unit can measure."""
    key = _key(unit)
    return [quantity for quantity, known in _KNOWN.items() if key in known]


def is_unit(text: str) -> bool:
    return _key(text) in _OTHER or (_key(text) != "1" and bool(quantities_of(text)))


def leaves_gauge_open(unit: str) -> bool:
    """Whether a pressure unit could be gauge as well as absolute."""
    return _key(unit) in _PRESSURE and _key(unit) != "pa"


def conversion(unit: str, quantity: Quantity) -> Conversion | None:
    """How to get SI from `unit`, or None if it is no unit of that quantity. It may start with a factor."""
    factor = 1.0
    if scaled := _FACTOR.fullmatch(unit.strip()):
        factor, unit = float(scaled[1]), scaled[2]
    found = _KNOWN[quantity].get(_key(unit))
    if found is None and not is_unit(unit) and quantity not in _TABLE_ONLY:
        found = _from_pint(unit, quantity)
    if found is None or not 0 < factor < math.inf:
        return None
    return Conversion(found.scale * factor, found.offset)


def factors_between(quantity: Quantity, *pairs: str) -> dict[float, str]:
    """Each pair of common units, such as "mm and m", by how many times larger one is than the other."""
    scales = ([_KNOWN[quantity][_key(unit)].scale for unit in pair.split(" and ")] for pair in pairs)
    return {max(both) / min(both): pair for both, pair in zip(scales, pairs, strict=True)}


def _from_pint(unit: str, quantity: Quantity) -> Conversion | None:
    if not _PLAIN_PRODUCT.fullmatch(unit):
        return None
    import pint

    try:
        return Conversion(float(_registry().Quantity(1.0, unit).to(SI_UNITS[quantity]).magnitude))
    except (pint.PintError, ValueError, TypeError, AssertionError):
        return None


@functools.cache
def _registry() -> Any:
    """Built only for an uncommon unit, because it takes a good part of a second."""
    import pint

    return pint.UnitRegistry()
