"""The output folder replaces only its own files, whole or not at all."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from ringing import write_study

from fitting import load_study
from fitting.output import folder as output
from fitting.output import report
from fitting.output.checkpoint import Checkpoint
from fitting.output.folder import OutputFolder
from fitting.output.ownership import STUDY_HEADING
from fitting.output.provenance import input_hashes, provenance
from fitting.result import Estimate, Result, Run, Trace
from jaxbeam import staging
from jaxbeam.errors import InputError
from jaxbeam.jbeam.written import WrittenModel

TRACE = Trace("m", np.arange(3.0), np.arange(3.0))


@pytest.fixture(autouse=True)
def short_report(monkeypatch):
    monkeypatch.setattr(report, "render_report", lambda result: f"{result.status} {result.values}")


@pytest.fixture
def study(tmp_path):
    return load_study(write_study(tmp_path))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def run(out, study, value=1.0, status="converged", command="fit", name="ring"):
    model = WrittenModel({"rig.jbeam": str(value).encode()}, "", "rig.jbeam", None, frozenset())
    result = Result(
        status,
        parameters={"p": Estimate(value)},
        experiments={name: Run("fit", "free", {"height": TRACE})},
        model=None if command == "simulate" else model,
        provenance=provenance(study, input_hashes(study)),
    )
    return OutputFolder(out, study, command).write(result)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    "name",
    [
        "result.json",
        "report.html",
        "ring.csv",
        "changes.diff",
        "model/rig.jbeam",
        "model",
        "checkpoint.json",
        "mod.zip",
    ],
)
def test_someones_file_is_refused_before_the_run(out, study, name):
    put(out / name, '{"mine": 1}')
    with pytest.raises(InputError, match="another --out") as refusal:
        OutputFolder(out, study)
    assert refusal.value.file == out / name
    assert contents(out) == {name: b'{"mine": 1}'}


def test_the_same_run_replaces_itself_and_leaves_other_files(out, study):
    for name in ("notes.txt", "model/notes.txt"):
        put(out / name, "mine")
    run(out, study)
    before = contents(out)
    assert not run(out, study).notes
    assert contents(out) == before


def test_a_finished_fit_replaces_its_stopped_one(out, study):
    run(out, study, 2.0, "interrupted")
    assert not run(out, study).notes


@pytest.mark.parametrize(
    ("edited", "second", "reason"),
    [
        (None, {"command": "simulate", "status": "simulated"}, "another command"),
        ("../log.csv", {}, "other inputs"),
        ("model/rig.jbeam", {}, "edited (model/rig.jbeam)"),
        ("result.json", {}, "edited (result.json)"),
        (None, {"status": "interrupted"}, "had converged"),
        (None, {"status": "not_converged"}, "had converged"),
        (None, {"value": 2.0}, "other values"),
    ],
)
def test_an_earlier_result_is_set_aside_whole(out, study, edited, second, reason):
    run(out, study)
    if edited:
        put(out / edited, (out / edited).read_text().replace('"notes": []', '"notes": ["mine"]') + "\n")
    before = contents(out)
    (note,) = run(out, study, **second).notes
    assert reason in note and note.endswith(str(out / "earlier/1"))
    assert contents(out / "earlier/1") == before
    assert (out / "model").exists() == (second.get("command") != "simulate")


def test_a_folder_with_no_checksums_is_set_aside_and_its_list_leads_nowhere_else(out, study):
    listed = ["ring.csv", "../log.csv", str(out.parent / "rig.jbeam")]
    put(
        out / "result.json",
        json.dumps({"format": 1, "status": "converged", "parameters": {}, "files": listed}),
    )
    put(out / "study.toml", f'# {STUDY_HEADING}\npath = "start/damper.jbeam"')
    for name in ("ring.csv", "start/damper.jbeam"):
        put(out / name, "edited")
    before = contents(out)
    put(out / "start/mine.jbeam", "mine")
    run(out, study)
    assert contents(out / "earlier/1") == before
    assert all((out / name).exists() for name in ("start/mine.jbeam", "../log.csv", "../rig.jbeam"))


def test_a_killed_dyno_runs_files_are_known_to_the_next(out, study):
    files = {"study.toml": f'# {STUDY_HEADING}\npath = "start-fuller/damper.jbeam"'}
    files |= {"start/damper.jbeam": "plain", "start-fuller/damper.jbeam": "fuller"}
    for _ in range(2):
        folder = OutputFolder(out, study, "dyno", further=files)
        folder.draft(files)
    assert not folder.write(Result("converged"), files=files).notes
    assert contents(out).keys() == {*files, "report.html", "result.json"}


def test_a_full_disk_leaves_the_earlier_result_whole(out, study, monkeypatch):
    run(out, study)
    before = contents(out)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(output, "document_checksum", full_disk)
    with pytest.raises(InputError, match="No space left"):
        run(out, study, 2.0)
    assert contents(out) == before


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt(), "killed"], ids=repr)
def test_a_failure_at_any_move_is_undone(out, study, monkeypatch, failure):
    run(out, study)
    before, rename = contents(out), os.replace
    for failing in range(11):  # the journal, five files out and five in
        moves = iter(range(99))

        def fail_once(source, target, failing=failing, moves=moves):
            if source != target and next(moves) == failing:
                raise SystemExit if failure == "killed" else failure
            rename(source, target)

        with monkeypatch.context() as patch, pytest.raises((InputError, KeyboardInterrupt, SystemExit)):
            patch.setattr(os, "replace", fail_once)
            if failure == "killed":
                patch.setattr(staging, "_clear", lambda path: None)
            run(out, study, 2.0)
        if failure == "killed":
            OutputFolder(out, study)
        assert contents(out) == before
        assert {path.name for path in out.iterdir()} == {
            "model",
            "mod.zip",
            "report.html",
            "result.json",
            "ring.csv",
        }


def test_a_file_that_excel_holds_is_named(out, study, monkeypatch):
    result = run(out, study)
    folder, before, rename = OutputFolder(out, study), contents(out), os.replace

    def as_on_windows(source, target):
        if out / "ring.csv" in (Path(source), Path(target)):
            raise PermissionError(13, "The file is being used by another process")
        rename(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    for attempt in (lambda: OutputFolder(out, study), lambda: folder.write(result)):
        with pytest.raises(InputError, match=r"ring\.csv: .* Close it"):
            attempt()
    assert contents(out) == before


def test_a_name_in_other_letter_case_is_the_same_file_where_the_system_says_so(out, study):
    run(out, study, name="RING")
    (out / "ring.csv").hardlink_to(out / "RING.csv")
    OutputFolder(out, study)
    (out / "ring.csv").unlink()
    run(out, study, 2.0)
    assert {"ring.csv", "earlier/1/RING.csv"} <= contents(out).keys()


def test_runs_at_once_each_leave_a_whole_result(out, study):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: run(out, study, value), [1.0, 2.0, 3.0, 4.0]))
    found = {
        json.loads(path.read_text())["parameters"]["p"]["value"]: (
            path.parent / "model/rig.jbeam"
        ).read_text()
        for path in out.rglob("result.json")
    }
    assert found == {1: "1.0", 2: "2.0", 3: "3.0", 4: "4.0"}


def test_a_checkpoint_that_cannot_be_saved_warns_once(out, study, caplog):
    checkpoint = Checkpoint(OutputFolder(out, study), ["p"], {})
    (out / "checkpoint.json").mkdir(parents=True)
    for step in range(2):
        checkpoint.update({"step": step})
        checkpoint.flush()
    assert caplog.text.count("checkpoint can't be saved") == 1


def test_another_fits_checkpoint_is_kept(out, study):
    for name in ("p", "q", "q"):
        Checkpoint(OutputFolder(out, study), [name], {}).update({})
    found = {name: json.loads(text)["unknowns"] for name, text in contents(out).items()}
    assert found == {"checkpoint.json": ["q"], "earlier/1/checkpoint.json": ["p"]}


def test_a_written_model_keeps_a_file_in_its_way(out):
    model = WrittenModel({"a.jbeam": b"new"}, "", "a.jbeam", None, frozenset())
    for name in ("a.jbeam", "mod.zip"):
        put(out / name, "mine")
    with pytest.warns(UserWarning, match="earlier-1"):
        for _ in range(2):
            model.write_to(out)
            model.write_zip(out / "mod.zip")
    shutil.unpack_archive(out / "mod.zip", out / "unpacked")
    (out / "mod.zip").unlink()
    assert contents(out) == {
        "a.jbeam": b"new",
        "unpacked/a.jbeam": b"new",
        "a.jbeam.earlier-1": b"mine",
        "mod.zip.earlier-1": b"mine",
    }
