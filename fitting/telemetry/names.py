"""What a column's name says: its unit, and the quantity it is likely to hold."""

import functools
import re

from .units import Quantity, is_unit, quantities_of

_BRACKETS = re.compile(r"\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\)|\{([^{}]*)\}")
_BARS = re.compile(r'"?([^|"]+)"?\|\s*"?([^|"]*)"?(?:\|[-+\d.eE ]*)*')  # "name"|"unit"|min|max|rate
_FORMULA_GUARD = re.compile(r"^'(?='*[=+\-@])")

_WORDS: dict[Quantity, str] = {
    "time": "time t timestamp datetime elapsed tout zeit tempo temps tiempo xvalue "
    "seconds secs millis milliseconds micros clock utc",
    "length": "displacement disp displ position pos travel stroke dist distance length height weg x",
    "speed": "speed velocity vel spd v geschwindigkeit vitesse velocidad",
    "acceleration": "acceleration accel acc",
    "force": "force forc load kraft fuerza f",
    "pressure": "pressure press",
    "temperature": "temperature temp",
    "angle": "angle",
    "angular rate": "gyro",
    "volume": "volume",
    "mass": "mass weight",
    "energy": "energy fuel",
    "torque": "torque",
}
_VAGUE = ("x", "v", "f", "dist", "distance", "height", "length")
_PREFERRED = {"time": ("time", "elapsed time"), "speed": ("ground speed", "vehicle speed", "gps speed")}
# Names that mention a quantity without being the thing itself: a lap time is no clock.
_QUALIFIERS = re.compile(
    r"\b(lap|sector|split|delta|step|event|gain|loss|accuracy|quality|error|limit|angular|engine|wind)\b"
)
_GAUGE = frozenset(("gauge", "gage", "inflation", "pneu", "pneus"))
_TYRE = ("tyre", "tire", "tpms", "reifen", "neumático")
_BUMP = frozenset(("bump", "compression", "comp", "compr", "jounce", "druckstufe"))
_REBOUND = frozenset(("rebound", "reb", "extension", "ext", "tension", "zugstufe"))


def tidy(text: str) -> str:
    """A header cell without padding, line breaks, or the apostrophe that keeps it from being a formula."""
    return _FORMULA_GUARD.sub("", " ".join(text.split()))


def folded(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return re.sub(r"(?<=[^\W_])_|\s", "", name.casefold())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def split_unit(text: str) -> tuple[str, str | None]:
    """`Force (N)` as its name and unit. Of several brackets, the last square or known one is the unit."""
    if (bars := _BARS.fullmatch(text)) and ('|"' in text or text.count("|") > 2 or is_unit(bars[2])):
        return bars[1].strip(), bars[2].strip() or None
    found = [(match, match[match.lastindex or 0].strip()) for match in _BRACKETS.finditer(text)]
    likely = [(match, unit) for match, unit in found if match[1] is not None or is_unit(unit)]
    last = [(match, unit) for match, unit in found if match.end() == len(text)]
    if not likely + last:
        return text, None
    match, unit = (likely or last)[-1]
    return " ".join(f"{text[: match.start()]} {text[match.end() :]}".split()), unit or None


@functools.lru_cache(maxsize=4096)
def trailing_unit(name: str) -> str | None:
    """The unit that a name such as `speed_km_h`, `ForceLbf` or `Force / N` seems to end in."""
    for start in re.finditer(r"^|(?<=[\s_,/.-])(?=[^\s_,/.-])|(?<=[a-z])(?=[A-Z])", name):
        ending = name[start.end() :]
        if start.end() == 0 and len(name) == 1 and name not in "sN":
            continue
        for unit in (ending.replace("_", "/"), ending):
            if (
                len(unit) < 20
                and not unit.startswith("in ")
                and is_unit(unit)
                and (unit[1:] or quantities_of(unit))
            ):
                return unit
    return None


def likeness(name: str, quantity: Quantity) -> int:
    """How strongly a name suggests a quantity: 3 or 4 it is its name, 2 it mentions it, 0 not, -1 against."""
    known = _WORDS.get(quantity, "").split()
    parts = words(name)
    if _QUALIFIERS.search(" ".join(parts)):
        return -1
    unit = trailing_unit(name)
    bare = folded((name[: -len(unit)].rstrip(" _,/.-") if unit else name) or name)
    if bare in map(folded, _PREFERRED.get(quantity, ())):
        return 4 if quantity == "time" else 3
    if bare in known or folded(name) in known:
        return 2 if bare in _VAGUE else 3
    if quantity == "time" and re.fullmatch(r"(t|xvalue)[\d.]+", bare):
        return 2
    return 2 if any(word in known and len(word) > 1 for word in parts) else 0


def names_a_quantity(name: str) -> bool:
    return any(likeness(name, quantity) > 0 for quantity in _WORDS)


def is_gauge(name: str) -> bool:
    """Whether a pressure's name says that it is counted from the atmosphere's, as a tyre's always is."""
    parts = set(words(name))
    is_gauged = parts & _GAUGE or any(word.startswith(_TYRE) for word in parts)
    return bool(is_gauged) and not parts & {"abs", "absolute"}


def side(name: str) -> int:
    """1 for a name that speaks of bump, -1 of rebound, else 0."""
    parts = set(words(name))
    return bool(parts & _BUMP) - bool(parts & _REBOUND)
