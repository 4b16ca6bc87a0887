import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxbeam.errors import InputError

NORTH = 20 / 111_195  # degrees in a second at 20 m/s


def track(inside="", version="1.1", head='<?xml version="1.0" encoding="UTF-8"?>\n', points=15):
    """Synthetic: due north at 20 m/s."""
    rows = "".join(
        f'<trkpt lat="{48 + NORTH * n:.8f}" lon="11.5"><ele>{500 + n}</ele>'
        f"<time>2025-06-11T09:58:{n:02}.25Z</time>{inside}</trkpt>\n"
        for n in range(points)
    )
    return (
        f'{head}<gpx version="{version}" xmlns="http://www.topografix.com/GPX/{version.replace(".", "/")}" '
        f'xmlns:x="urn:x"><trk><name>Süd</name><trkseg>\n{rows}</trkseg></trk></gpx>'
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_positions_are_channels(log_of, encoding):
    log = log_of(track(), name="track.xml", encoding=encoding)
    labels = ["time [s]", "latitude [deg]", "longitude [deg]", "elevation [m]"]
    assert [channel.label for channel in log.channels] == labels
    height = log.series("elevation", "length")
    assert_allclose([height.times, height.values], [np.arange(15), 500 + np.arange(15)])
    assert_allclose(log.channels[1].values, 48 + NORTH * np.arange(15))


@pytest.mark.parametrize(
    ("inside", "version"),
    [
        ("<speed>20</speed>", "1.0"),
        ("<speed>20</speed>", "1.1"),
        ("<extensions><x:Point><x:speed>20</x:speed><x:mode>car</x:mode></x:Point></extensions>", "1.1"),
        ("<extensions><Speed>72</Speed></extensions>", "1.1"),
        ("<extensions><speed>44.7387</speed></extensions>", "1.1"),
    ],
)
def test_logged_speed_in_the_unit_that_the_positions_bear_out(log_of, inside, version):
    assert_allclose(log_of(track(inside, version), name="a.gpx").series(None, "speed").values, 20, rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (track("<name>&a;</name>", head='<!DOCTYPE gpx [<!ENTITY a "aaaa">]>'), "DOCTYPE"),
        (track()[:-200], "GPX file"),
        (track(points=0), "no track points"),
        (track().replace('lon="11.5"', 'lon="11,5"'), "11,5"),
    ],
    ids=["entity", "cut off", "empty", "decimal comma"],
)
def test_refusals(log_of, text, cause):
    with pytest.raises(InputError, match=cause):
        log_of(text, name="a.gpx")
