"""Tells a mod's own files from those that its author only keeps beside them."""

import posixpath
import re
from collections.abc import Callable, Collection

# The game reads too many kinds of file to list, so these are the kinds that it has no use for.
_LOGS = "csv tsv txt dat log asc ld ldx ibt vbo fit gpx pds tdms mat mf4 mdf h5 npy npz parquet"
_DOCUMENTS = "xls xlsx xlsm xlsb ods numbers doc docx odt pdf md"
_WORK = r"toml py pyc ipynb diff patch vtk vtu vtp pvd zip 7z rar gz tar bak orig tmp earlier-\d+ blend\d*"
_STRAY = re.compile(
    rf"(?is).*\.({'|'.join(f'{_LOGS} {_DOCUMENTS} {_WORK}'.split())})|.*~"
    r"|result\.json|checkpoint\.json|report\.html|replay(-.*)?\.html|thumbs\.db|desktop\.ini"
)
_TERMS = re.compile(r"(?i)licen[cs]e|copying|readme|credits")  # these must travel with a mod
_SCRIPTS = (".jbeam", ".pc", ".json", ".lua")  # which may name a table or any other file


def strays(names: Collection[str], read: Callable[[str], bytes]) -> set[str]:
    """Hidden files, and the logs, studies and backups that no file of the mod names."""
    hidden = {name for name in names if re.search(r"(^|/)(\.|__pycache__/)", name)}
    bases = {name: posixpath.basename(name) for name in names if name not in hidden}
    found = {name for name, base in bases.items() if _STRAY.fullmatch(base) and not _TERMS.search(base)}
    named: set[bytes] = set()
    for script in [name for name in bases if found and name not in found and name.lower().endswith(_SCRIPTS)]:
        named.update(re.split(rb"""["'/\\]""", read(script).lower()))
    return hidden | {name for name in found if bases[name].encode(errors="replace").lower() not in named}
