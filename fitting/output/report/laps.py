"""The sections of a fit to laps: the log, each lap, the dampers and the ride height."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ...notation import printed_unit
from ...result import Estimate, Result, Review, Trace
from ...result.lap_tables import ShownLap, channels_table, laps_of, laps_table
from ...result.laps import LapReview
from .blocks import Block, Curve, Figure, Mark, Section, Strip, Strips, Tabs
from .dampers import HEADROOM, SPEED_LABEL, SUBTITLE, histogram
from .experiments import gaps, lies_under, own_values_table

KMH = 3.6  # in 1 m/s
HISTOGRAM_SHARE = 0.995  # of the samples, so that one kerb doesn't squeeze the rest into a few bars


def lap_sections(result: Result) -> list[Section]:
    reviews = [run.review for run in result.experiments.values() if run.review and run.laps]
    if not reviews:
        return []
    parts = [review.laps for review in reviews if review.laps]
    laps = laps_of(result.experiments)
    held_back = next((place for place, lap in enumerate(laps) if lap.run.role == "validate"), 0)
    tabs = Tabs([(lap.name, lap.role, _lap_strips(lap)) for lap in laps], held_back)
    channels = channels_table(result.experiments)
    return [
        Section(
            "Laps",
            [laps_table(laps), tabs],
            "travel is positive in bump; a held-back lap moves no parameter",
        ),
        Section(
            "Damper curves", list(_damper_curves(reviews, result.parameters)), "over the speeds in the log"
        ),
        Section("Damper speeds", list(_histograms(reviews)), SUBTITLE),
        Section(
            "Ride height", list(_ride_heights(parts)), "from suspension travel, without the tyres' squash"
        ),
        Section("Channels", [*[channels] * bool(channels.rows), *_own_table(result)]),
    ]


def _own_table(result: Result) -> list[Block]:
    runs = [(name, run) for name, run in result.experiments.items() if run.laps]
    own = {f"{key} ({name})": one for name, run in runs for key, one in run.unknowns.items()}
    return own_values_table(own, "these laps", result.verdict.doubts_all)


def _lap_strips(lap: ShownLap) -> Strips:
    strips = [_sensor_strip(name, one, lap.times.start) for name, one in lap.run.traces.items()]
    review = lap.run.laps
    if review and len(review.time):
        inside = lap.times.holds(review.time)
        time, speed = _broken(review.time[inside] - lap.times.start, KMH * review.speed[inside])
        strips.insert(0, Strip("speed", "km/h", [Curve("measured", time, speed, "measured")]))
    return Strips(f"{lap.name}, {lap.role.text}", "time in the lap", "s", strips)


def _sensor_strip(name: str, trace: Trace, start: float) -> Strip:
    measured = np.full(len(trace.time), np.nan) if trace.measured is None else trace.measured
    unit = trace.shown_unit
    time, measured, fitted = _broken(trace.time - start, unit.from_si(measured), unit.from_si(trace.after))
    curves = [Curve("measured", time, measured, "measured"), Curve("fitted", time, fitted, "after")]
    return Strip(name, printed_unit(unit.name), curves)


def _broken(time: np.ndarray, *values: np.ndarray) -> list[np.ndarray]:
    """With NaN where the log pauses, so that no line is drawn across the pause."""
    breaks = gaps(time)
    return [np.insert(np.asarray(one, float), breaks, np.nan) for one in (time, *values)]


def _damper_curves(reviews: list[Review], parameters: Mapping[str, Estimate]) -> Iterator[Figure]:
    found = [
        (axle, curve, review)
        for review in reviews
        if review.laps
        for axle, curve in review.laps.damper_curves.items()
    ]
    for axle in dict.fromkeys(axle for axle, _, _ in found):
        own = ((curve, review) for name, curve, review in found if name == axle)
        curve, review = max(own, key=lambda one: np.ptp(one[0].velocity))
        splits = review.damper_splits.get(f"{axle[0].upper()}L", (np.inf, np.inf))
        ends = {"bump split": -splits[0], "rebound split": splits[1]}
        marks = [
            Mark("x", x, label) for label, x in ends.items() if curve.velocity[0] < x < curve.velocity[-1]
        ]
        asked = [name for name in parameters if name.startswith(f"{axle} beamDamp")]
        unknown = [name for name in asked if parameters[name].status == "not_determined"]
        curves = [Curve("start", curve.velocity, curve.before, "before")]
        if unknown and unknown == asked:
            caption = "This is the model's own curve. The log does not determine the damper."
        else:
            fitted = Curve("fitted", curve.velocity, curve.after, "after")
            curves = [fitted] if lies_under(curve.before, curve.after) else [*curves, fitted]
            caption = f"Not determined, so don't trust their part: {', '.join(unknown)}." if unknown else ""
        labels = (SPEED_LABEL, "force, tension positive [N]")
        yield Figure(f"{axle.capitalize()} damper", *labels, curves, marks, caption=caption)


def _histograms(reviews: list[Review]) -> Iterator[Figure]:
    """One for each corner over all laps, on the same axes."""
    splits = {corner: one for review in reviews for corner, one in review.damper_splits.items()}
    pooled = {
        corner: np.concatenate([review.damper_speeds.get(corner, np.empty(0)) for review in reviews])
        for corner in dict.fromkeys(corner for review in reviews for corner in review.damper_speeds)
    }
    pooled = {corner: one for corner, one in pooled.items() if np.any(np.isfinite(one) & (one != 0))}
    top = max((float(np.nanquantile(np.abs(one), HISTOGRAM_SHARE)) for one in pooled.values()), default=0)
    figures = [histogram(corner, speeds, splits.get(corner), top) for corner, speeds in pooled.items()]
    tallest = max((float(np.max(curve.y)) for figure in figures for curve in figure.curves), default=0)
    return (replace(figure, y_range=(0, HEADROOM * tallest)) for figure in figures)


def _ride_heights(parts: list[LapReview]) -> Iterator[Figure]:
    for axle in dict.fromkeys(axle for part in parts for axle in part.ride_heights):
        own = [part for part in parts if axle in part.ride_heights]
        speed = KMH * np.concatenate([part.speed for part in own])
        heights = [part.ride_heights[axle] for part in own]
        measured, fitted = 1000 * np.hstack([(one.measured, one.fitted) for one in heights])
        curves = [
            Curve("measured", speed, measured, "rings", joined=False),
            Curve("fitted", speed, fitted, "after", joined=False),
        ]
        steady = [one.by_downforce for one in heights if one.by_downforce is not None]
        caption = "Braking and accelerating spread the points."
        if len(steady) == len(heights):
            order = np.argsort(speed)
            curves.append(
                Curve("downforce alone", speed[order], 1000 * np.concatenate(steady)[order], "trend")
            )
        else:
            caption += " This log does not determine the axle's downforce."
        title = f"{axle.capitalize()} ride height against speed"
        yield Figure(title, "speed [km/h]", "rise from rest [mm]", curves, caption=caption)
