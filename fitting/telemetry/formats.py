"""The file formats, told apart by content. A new one is a module that yields a `Table`, and an entry here."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from jaxbeam.errors import InputError

from .delimited import read_delimited
from .fit import read_fit
from .gpx import read_gpx
from .json_log import read_json
from .matlab import read_matlab
from .matlab_hdf5 import read_matlab_hdf5
from .mdf import read_mdf
from .motec import read_motec
from .spreadsheet import read_workbook
from .table import MAX_FILE_BYTES, Table
from .tdms import read_tdms
from .vbox import read_vbox

# Every value in these formats becomes a Python object, so reading takes up to about 30 times the file's size.
_MAX_JSON_BYTES = 150 * 2**20  # an hour of 20 channels at 100 Hz, as records, takes 120 MiB
_MAX_GPX_BYTES = 100 * 2**20  # ten hours at 10 Hz, with extensions, take 60 MiB
_MAX_FIT_BYTES = 50 * 2**20  # a day at 1 Hz takes a few MiB


@dataclass(frozen=True)
class _Format:
    name: str
    read: Callable[[Path], Table]
    start: bytes  # a pattern for the first bytes; for text, without a byte-order mark or UTF-16's zeros
    suffixes: str = ""  # decide where no pattern fits, so that a damaged file is refused as what it was
    is_text: bool = False
    extra: str | None = None  # which installs its library
    max_bytes: int = MAX_FILE_BYTES


# A table may have one line of JSON above it, as its title.
_JSON_START = rb'\s*+(\[\s*[\[{]|(?!\{.*\}[ \t]*[\r\n]\s*[^\s{\[])\{\s*")'
_GPX_START = rb"(?s)\s*<(.*<)?gpx\b"
_FORMATS = (
    _Format("MAT 7.3", read_matlab_hdf5, rb"MATLAB 7\.3 MAT-file", extra="mat"),
    _Format("MAT", read_matlab, rb"MATLAB \d\.\d MAT-file", ".mat"),
    _Format("MDF", read_mdf, rb"MDF     |UnFinMF ", ".mf4 .mdf", extra="mdf"),
    _Format("MoTeC", read_motec, rb"@\0\0\0\0\0\0\0", ".ld"),
    _Format("TDMS", read_tdms, rb"TDSm", ".tdms", extra="tdms"),
    _Format("FIT", read_fit, rb"(?s)[\x0c\x0e].{7}\.FIT", ".fit", extra="fit", max_bytes=_MAX_FIT_BYTES),
    _Format("VBOX", read_vbox, rb"(?ms).*^\[header\]\s+satellites", ".vbo", is_text=True),
    _Format("GPX", read_gpx, _GPX_START, ".gpx", is_text=True, max_bytes=_MAX_GPX_BYTES),
    _Format("JSON", read_json, _JSON_START, ".json .jsonl .ndjson", is_text=True, max_bytes=_MAX_JSON_BYTES),
)
_DELIMITED = _Format("text", read_delimited, b"", is_text=True)
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXPORTS = {
    ".ldx": "It holds only a log's laps and notes: give the .ld file beside it",
    ".xrk .xrz .drk": "In AiM Race Studio, export the session as CSV",
    ".vbb .dbn": "In VBOX Test Suite or Circuit Tools, save it as .vbo",
    ".tdm .tdx": "In LabVIEW or DIAdem, export it as TDMS, .lvm or CSV",
    ".tdms_index": "It is only an index: give the .tdms file beside it",
    ".pds": "In Pi Toolbox, export it as text or MAT",
    ".dxd .d7d .dxz": "In Dewesoft, export it as CSV, MAT or MDF4",
    ".pvp .ctw": "In the dyno's software, export the run as CSV",
    ".ibt": "Convert the iRacing log to CSV",
    ".numbers": "In Numbers, export it as Excel or CSV",
}


def read_table(path: Path, sheet: str | int | None) -> Table:
    size, suffix = path.stat().st_size, path.suffix.lower()
    for suffixes, advice in _EXPORTS.items():
        if suffix in suffixes.split():
            raise InputError(f"{suffix} is a closed format. {advice}", path)
    if not path.is_file() or not size:
        raise InputError("this is empty, or not a file", path)
    with path.open("rb") as file:
        start = file.read(4096)
    found = _format_of(start, suffix)
    if size > found.max_bytes:
        fix = "fewer channels or a shorter time" + (", or CSV" if found.max_bytes < MAX_FILE_BYTES else "")
        raise InputError(f"over the limit of {found.max_bytes >> 20:,} MiB. Export {fix}", path)
    if start.startswith(_WORKBOOK_STARTS):
        return read_workbook(path, sheet)
    if sheet is not None:
        raise InputError(f"this is not a workbook, so it has no sheet '{sheet}'. Leave `sheet` out", path)
    try:
        return found.read(path)
    except ImportError:
        if found.extra is None:
            raise
        message = f"{found.name} files need an extra: run pip install '.[{found.extra}]' in a clone"
        raise InputError(message, path) from None


def _format_of(start: bytes, suffix: str) -> _Format:
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    by_content = (one for one in _FORMATS if re.match(one.start, text if one.is_text else start))
    by_suffix = (
        one for one in _FORMATS if suffix in one.suffixes.split() and (one.is_text or b"\0" in start)
    )
    return next(by_content, None) or next(by_suffix, _DELIMITED)
