"""How far a residual is from white noise, frequency by frequency."""

import numpy as np

MIN_SAMPLES = 64
MAX_SEGMENT = 16_384
MAX_BANDS = 300
LONGEST_GAP = 8  # samples; a longer pause is closed up, so that the work follows the data


def relative_spectrum(time: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies (Hz) and Welch's power over that of white noise with the same variance.

    Both are empty when there is too little to go on. Written out because importing scipy.signal takes
    longer than the whole report.
    """
    known = np.isfinite(residual)
    time, residual = time[known], residual[known]
    steps = np.diff(time)
    if np.count_nonzero(steps > 0) < MIN_SAMPLES or np.ptp(residual) == 0:
        return np.empty(0), np.empty(0)
    step = float(np.median(steps[steps > 0]))
    # Missing samples stay zero: interpolating them would colour the noise.
    slots = np.concatenate([[0], np.cumsum(np.clip(np.rint(steps / step), 1, LONGEST_GAP).astype(int))])
    even = np.zeros(slots[-1] + 1)
    even[slots] = residual - residual.mean()
    length = min(2 ** int(np.log2(len(even) / 4)), MAX_SEGMENT)
    segments = np.lib.stride_tricks.sliding_window_view(even, length)[:: length // 2]
    window = np.hanning(length)
    power = np.mean(np.abs(np.fft.rfft(segments * window)) ** 2, axis=0)[1:]
    power /= np.sum(window**2) * np.mean(even**2)
    frequency = np.fft.rfftfreq(length, step)[1:]
    starts = np.unique(np.geomspace(1, len(power), MAX_BANDS).astype(int)) - 1
    widths = np.diff(starts, append=len(power))
    return np.add.reduceat(frequency, starts) / widths, np.add.reduceat(power, starts) / widths
