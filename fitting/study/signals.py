"""Generated inputs: random roads, sines, sweeps, steps, bumps and kerbs. Each is zero until it starts."""

import numpy as np

from jaxbeam.errors import InputError

from .schema import Signal

# ISO 8608: G(n) = G0 (n / 0.1)^-2, with G0 four times larger for each class after A.
CLASS_A_ROUGHNESS = 16e-6  # m^3
REFERENCE_WAVE_NUMBER = 0.1  # cycles/m
ROAD_BAND = (0.011, 2.83)  # cycles/m, the range that the standard classifies
_STRETCH = 256.0  # m of road made at once
_SAMPLES_PER_SHORTEST_WAVE = 32

# For each kind: the sets of keys that describe it fully, and the keys that it may also take.
_KEYS = {
    "sine": ((("amplitude", "frequency"), ("amplitude", "wavelength")), ()),
    "sweep": ((("amplitude", "frequency", "duration"),), ("falloff",)),
    "step": ((("amplitude",), ("amplitude", "duration"), ("amplitude", "length")), ()),
    "bump": ((("amplitude", "duration"), ("amplitude", "length")), ()),
    "kerb": ((("amplitude", "length", "wavelength"),), ()),
    "road": ((("class",),), ("band",)),
}
_SHAPE_KEYS = ("amplitude", "frequency", "duration", "falloff", "wavelength", "length", "class", "band")


def generate(signal: Signal, times: np.ndarray) -> np.ndarray:
    """The signal at `times` (s), which may be negative and in any order."""
    _require(signal, over_time=True)
    elapsed = np.asarray(times, float) - signal.delay - signal.distance / (signal.speed or 1.0)
    return _shape(signal, elapsed * (signal.speed or 1.0) if _in_metres(signal) else elapsed)


def profile(signal: Signal, distances: np.ndarray) -> np.ndarray:
    """The signal as a height at `distances` (m) along the direction of travel."""
    _require(signal, over_time=False)
    along = np.asarray(distances, float) - signal.distance - signal.delay * (signal.speed or 1.0)
    return _shape(signal, along if _in_metres(signal) else along / (signal.speed or 1.0))


def signal_fault(signal: Signal, *, over_time: bool) -> str | None:
    """Why the signal can't be made over time, or else over distance."""
    forms, optional = _KEYS[signal.kind]
    written = signal.model_dump(by_alias=True, exclude_none=True)
    given = {key for key in _SHAPE_KEYS if key in written and key not in optional}
    if given not in [set(form) for form in forms]:
        choices = "; or ".join(", ".join(form) for form in forms)
        return f"a {signal.kind} takes {choices}. It has {', '.join(sorted(given)) or 'none of these'}."
    if isinstance(signal.frequency, tuple) != (signal.kind == "sweep"):
        return "frequency is one number (Hz) for a sine, and [from, to] for a sweep."
    if signal.band and not 1 / _STRETCH <= signal.band[0] < signal.band[1]:
        return "band is [lowest, highest] in cycles/m, from 0.004 up."
    in_seconds = bool(signal.frequency or signal.duration or signal.delay)
    if signal.speed is None and (_in_metres(signal) or signal.distance if over_time else in_seconds):
        return "give speed (m/s), which turns metres into seconds."
    return None


def _require(signal: Signal, *, over_time: bool) -> None:
    if fault := signal_fault(signal, over_time=over_time):
        raise InputError(f"The signal can't be made: {fault}")


def _in_metres(signal: Signal) -> bool:
    return bool(signal.road_class or signal.length or signal.wavelength)


def _shape(signal: Signal, along: np.ndarray) -> np.ndarray:
    """`along` counts from the signal's start, in the unit that its shape is given in."""
    ahead = np.maximum(along, 0.0)
    if signal.kind == "road":
        return _road(signal, ahead) - _road(signal, np.zeros(1))[0]
    extent = signal.length or signal.duration
    done = np.minimum(ahead / extent, 1.0) if extent else (along > 0).astype(float)
    if signal.kind == "step":
        shape = np.sin(np.pi / 2 * done) ** 2
    elif signal.kind == "bump":
        shape = np.where(done < 1, np.sin(np.pi * done) ** 2, 0.0)
    elif signal.kind == "kerb" and extent and signal.wavelength:
        ribs = max(round(extent / signal.wavelength), 1)  # whole ribs, so that the kerb ends level
        shape = np.where(done < 1, np.sin(np.pi * ribs * done) ** 2, 0.0)
    elif isinstance(signal.frequency, tuple):
        shape = _sweep(signal.frequency, extent or 0.0, signal.falloff or np.inf, done)
    else:
        shape = np.sin(2 * np.pi * ahead * np.asarray(signal.frequency or 1 / (signal.wavelength or 1.0)))
    return (signal.amplitude or 0.0) * shape


def _sweep(span: tuple[float, float], duration: float, falloff: float, done: np.ndarray) -> np.ndarray:
    """Spends equal time in each octave, and stops at its last zero crossing so that it leaves no step."""
    first, last = span
    growth = np.log(last / first)
    cycles = first * duration * (np.expm1(growth * done) / growth if growth else done)
    total = first * duration * (np.expm1(growth) / growth if growth else 1.0)
    size = np.minimum(1.0, falloff / (first * np.exp(growth * done)))
    return np.where(cycles < np.floor(2 * total) / 2, size * np.sin(2 * np.pi * cycles), 0.0)


def _road(signal: Signal, distances: np.ndarray) -> np.ndarray:
    """Overlapping stretches, each with its own seed, so that a place is the same however it is asked for.

    Neighbours are blended by a sine and a cosine, whose squares add to one: the variance stays level.
    """
    half = _STRETCH / 2
    order = np.argsort(distances, axis=None, kind="stable")
    rising = distances.ravel()[order]
    sections, firsts = np.unique((rising // half).astype(np.int64), return_index=True)
    heights = np.empty(distances.size)
    for section, first, end in zip(sections, firsts, [*firsts[1:], len(rising)], strict=False):
        into = rising[first:end] - section * half
        blend = np.pi * into / _STRETCH
        fading, coming = _stretch(signal, section, into + half), _stretch(signal, section + 1, into)
        heights[order[first:end]] = np.cos(blend) * fading + np.sin(blend) * coming
    return heights.reshape(distances.shape)


def _stretch(signal: Signal, number: int, distances: np.ndarray) -> np.ndarray:
    """Cosines with the standard's amplitudes and random signs, phased as in a modified cosine transform.

    Those are orthogonal to the neighbouring stretch's, so every stretch adds exactly its share of each
    wavelength. With random phases, a quarter car's optimum would scatter twice as much on a minute of road.
    """
    lowest, highest = signal.band or ROAD_BAND
    period = 2 * _STRETCH
    samples = 2 ** int(np.ceil(np.log2(period * highest * _SAMPLES_PER_SHORTEST_WAVE)))
    harmonics = np.arange(1, int(highest * period) + 1, 2)
    waves = harmonics / period
    roughness = CLASS_A_ROUGHNESS * 4 ** "ABCDEFGH".index(signal.road_class or "A")
    density = np.where(waves >= lowest, roughness * (waves / REFERENCE_WAVE_NUMBER) ** -2, 0.0)
    signs = np.random.default_rng([signal.seed, number]).choice([-1.0, 1.0], len(waves))
    spectrum = np.zeros(samples // 2 + 1, complex)
    spectrum[harmonics] = signs * np.sqrt(2 * density / _STRETCH) * np.exp(0.5j * np.pi * waves * _STRETCH)
    heights = np.fft.irfft(spectrum) * samples / 2
    return np.interp(distances, np.arange(samples) * period / samples, heights)
