"""Channels on one even clock, and the regressions that compare them."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # loads a subpackage on first use

from ...telemetry import Series

CLEAR = 4.0  # standard errors, from which a coefficient's sign is believed


@dataclass(frozen=True)
class Grid:
    times: np.ndarray
    rate: float  # Hz

    @classmethod
    def over(cls, start: float, end: float, rate: float) -> "Grid":
        return cls(np.arange(start, end, 1 / rate), rate)

    def means(self, series: Series) -> np.ndarray:
        """The mean over each step, so that a faster channel doesn't alias."""
        times, values = series.times, series.values
        if np.median(np.diff(times[:1000])) * self.rate > 0.75:
            return np.interp(self.times, times, values)
        area = np.r_[0.0, np.cumsum(np.diff(times) * (values[1:] + values[:-1]) / 2)]
        edges = np.clip(np.r_[self.times, self.times[-1] + 1 / self.rate] - 0.5 / self.rate, *times[[0, -1]])
        lengths, areas = np.diff(edges), np.diff(np.interp(edges, times, area))
        return np.divide(areas, lengths, out=np.interp(self.times, times, values), where=lengths > 1e-6)

    def smooth(self, values: np.ndarray, cutoff: float) -> np.ndarray:
        """Without lag or ringing, and at half power at `cutoff` Hz."""
        return scipy.ndimage.gaussian_filter1d(values, 0.1325 * self.rate / cutoff, axis=0, mode="nearest")

    def band(self, values: np.ndarray, low: float, high: float) -> np.ndarray:
        values = self.smooth(values, high)
        for _ in range(2):  # cornering is far larger than what the road adds
            values = values - self.smooth(values, low)
        return values

    def slope(self, values: np.ndarray) -> np.ndarray:
        return np.gradient(values, 1 / self.rate, axis=0)

    def inside(self, marked: np.ndarray, margin: float) -> np.ndarray:
        """Without `margin` seconds at both ends of each run."""
        width = 2 * round(margin * self.rate) + 1
        return scipy.ndimage.minimum_filter1d(marked, width, mode="constant", cval=False)


def shifted(series: Series, delay: float) -> Series:
    return replace(series, times=series.times - delay, gaps=series.gaps - delay)


def regress(
    target: np.ndarray, columns: list[np.ndarray], independent: float
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients, the constant last, and each over its standard error for so many independent samples."""
    design = np.column_stack([*columns, np.ones(len(target))])
    sizes = np.sqrt(np.mean(design**2, axis=0)) + 1e-30
    design /= sizes
    inverse = np.linalg.inv(design.T @ design / len(target) + 1e-9 * np.eye(len(sizes)))
    found = inverse @ (design.T @ target) / len(target)
    variance = np.mean((target - design @ found) ** 2) / max(independent - len(sizes), 1) + 1e-30
    return found / sizes, found / np.sqrt(variance * np.diag(inverse))


def correlation(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.mean((one - one.mean()) * (other - other.mean())) / (one.std() * other.std() + 1e-30))


@dataclass(frozen=True)
class Lags:
    """The share of a signal that others explain, for each time by which it may come after them."""

    lags: np.ndarray  # s
    explained: np.ndarray

    @classmethod
    def of(cls, grid: Grid, target: np.ndarray, columns: np.ndarray, used: np.ndarray, most: float) -> "Lags":
        """Every lag is judged on the same rows of `columns`, or the shortest would be favoured."""
        reach = round(most * grid.rate)
        steps, used = np.arange(-reach, reach + 1), grid.inside(used, most)
        if used.sum() <= 4 * columns.shape[1]:
            return cls(steps / grid.rate, np.zeros(len(steps)))
        design = np.where(used[:, None], columns - columns[used].mean(0), 0.0)[reach:-reach]
        inverse = np.linalg.pinv(design.T @ design, 1e-12)
        weights, target = used[reach:-reach].astype(float), target - target[used].mean()
        size = scipy.fft.next_fast_len(len(target), real=True)
        late = scipy.fft.rfft([target, target**2], size)
        early = scipy.fft.rfft(np.vstack([weights, design.T]), size).conj()
        products = np.vstack([late[1] * early[0], late[0] * early])
        squares, totals, *sums = scipy.fft.irfft(products, size)[:, : len(steps)]
        spread = np.maximum(squares - totals**2 / used.sum(), 0)
        return cls(steps / grid.rate, np.einsum("il,ij,jl->l", sums, inverse, sums) / (spread + 1e-30))

    @property
    def share(self) -> float:
        return float(self.explained.max())

    @property
    def best(self) -> float:
        """The top of a parabola through the best three."""
        top = int(self.explained.argmax())
        if not 0 < top < len(self.lags) - 1:
            return float(self.lags[top])
        before, at, after = self.explained[top - 1 : top + 2]
        step = self.lags[1] - self.lags[0]
        return float(self.lags[top] + step * (after - before) / (2 * (2 * at - before - after) + 1e-30))

    def is_outside(self, low: float, high: float, gain: float) -> bool:
        """Whether a lag beyond these limits leaves `gain` less unexplained than any within them."""
        within = self.explained[(self.lags >= low - 1e-9) & (self.lags <= high + 1e-9)].max()
        return 1 - self.share + 1e-4 < (1 - gain) * (1 - within)
