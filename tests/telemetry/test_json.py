import json
import random

import pandas as pd
import pytest
from numpy.testing import assert_allclose

from fitting.telemetry import summarize
from jaxbeam.errors import InputError

TIMES, SPEEDS = [0, 0.5, 1], [72, 54, 36]
ROWS = [list(row) for row in zip(TIMES, SPEEDS, strict=True)]
RECORDS = [{"time": time, "speed [km/h]": speed} for time, speed in ROWS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
FORMS = {
    "records": RECORDS,
    "lines": LINES,
    "lines, the last cut off": LINES + '{"time": 1.5, "spe',
    "wrapped": {"car": "A", "tags": ["wet"], "log": {"samples": RECORDS}},
    "nested": [{"t": time, "gps": {"speed_kmh": speed, "fix": True}} for time, speed in ROWS],
    "value and unit": [{"t": time, "speed": {"value": speed, "unit": "km/h"}} for time, speed in ROWS],
    "quoted": [{"at": f"2025-06-11T09:58:0{time:.1f}Z", "speed": f"{speed} km/h"} for time, speed in ROWS],
    "columns": {"time": TIMES, "speed": SPEEDS, "units": {"speed": "km/h"}},
    "rate": {"sample_rate": 2, "speed": SPEEDS, "speed_unit": "km/h"},
    "signals": {
        "speed": {"time": TIMES, "values": SPEEDS, "unit": "km/h"},
        "oil": {"time": [0], "value": [9]},
    },
    "channels": [{"name": "time", "data": TIMES}, {"name": "speed", "unit": "km/h", "data": SPEEDS}],
    "rows": {"columns": ["time", "speed"], "units": ["s", "km/h"], "data": ROWS},
    "headed rows": [["time", "speed (km/h)"], *ROWS],
    "rows named by units": {"data": ROWS, "dt": 0.5, "speed units": "km/h"},
    "one reading a record": {
        "readings": [
            {"time": time, "name": name, "value": value, "unit": unit}
            for time, speed in ROWS
            for name, value, unit in (("speed", speed, "km/h"), ("engine", 900, "rpm"))
        ]
    },
    "two sensors": {"gps": RECORDS, "oil": [{"time": 0.2, "temp": 90}, {"time": 0.4, "temp": 91}]},
} | {
    f"pandas {orient}": pd.DataFrame(RECORDS).to_json(orient=orient)
    for orient in ("columns", "index", "split", "table")
}
TEXTS = {name: form if isinstance(form, str) else json.dumps(form, indent=1) for name, form in FORMS.items()}


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.parametrize(("name", "encoding"), [("a.json", "utf-8"), ("a.txt", "utf-16")])
def test_every_form_gives_the_same_speeds(log_of, form, name, encoding):
    speed = log_of(TEXTS[form], name=name, encoding=encoding).series(None, "speed")
    assert_allclose([speed.times, speed.values], [TIMES, [20, 15, 10]])


def test_missing_fields_and_vectors(log_of):
    log = log_of('{"t": 0, "a": [1, 2]}\n{"t": 1, "a": null}\n{"t": 2, "a": [3, 4]}', name="a.jsonl")
    second = log.series("a.2 [m]", "length")
    assert_allclose([second.times, second.values], [[0, 2], [2, 4]])


def test_a_table_under_a_line_of_json_is_still_a_table(log_of):
    assert_allclose(log_of('{"rig": "A"}\ntime,force [N]\n0,1\n1,2\n').series(None, "force").values, [1, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(RECORDS)[:-9], "cut off"),
        (LINES.replace("54", "5 4"), r"a\.json:2:.*not valid JSON"),
        (LINES.replace("36}", "36,}"), "comma before a closing"),
        ("[[0, 1], [1], [2, 3]]", "row 2 has 1 cells"),
        ('{"name": "car"}', "no list of numbers"),
        ('[{"v": 1, "v_unit": "mph"}, {"v": 2, "v_unit": "kph"}]', "both kph and mph"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps([{f"k{n}": 1} for n in range(4000)]), "too few names in common"),
        (json.dumps([{f"k{n}": 1} for n in range(6000)]), "limit of 5000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(log_of, text, cause):
    with pytest.raises(InputError, match=cause):
        log_of(text, name="a.json")


def random_value(chance, depth):
    names = [
        "time",
        "speed",
        "unit",
        "units",
        "name",
        "data",
        "value",
        "dt",
        "columns",
        "0",
        "1",
        "",
        "x_unit",
    ]
    shape = chance.randrange(4) if depth else 0
    if shape == 0:
        return chance.choice(
            [0, 1, 0.5, -1e308, float("nan"), None, True, "", "mm", "1,5", "12:00", "\ud800"]
        )
    if shape == 1:
        return {chance.choice(names): random_value(chance, depth - 1) for _ in range(chance.randrange(4))}
    if shape == 2:
        return [random_value(chance, depth - 1)] * chance.randrange(12)
    return [random_value(chance, depth - 1) for _ in range(chance.randrange(4))]


def test_any_json_is_read_or_refused(log_of):
    chance, opened = random.Random(0), 0
    for _ in range(600):
        try:
            summary = summarize(log_of(json.dumps(random_value(chance, 3)), name="a.json"))
        except InputError:
            continue
        opened += bool(json.dumps(summary, allow_nan=False, ensure_ascii=False).encode())
    assert 100 < opened < 500
