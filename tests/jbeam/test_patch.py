import shutil
import subprocess

import pytest

from jaxbeam.jbeam.syntax import Source
from jaxbeam.jbeam.written import WrittenModel, unified_diff


@pytest.mark.skipif(not shutil.which("patch"), reason="needs the patch program")
@pytest.mark.parametrize("added", [b"", b"\r\nmore"])
@pytest.mark.parametrize(
    "old",
    [b"a\r\n1\r\nb\r\n", b"a\n1\r\nb\rc\n1\n", b"a\r\n1", b"1\nb", b"D\xe4mpfer\r\n1 \xb0\r\n", b"a\r1\rb\r"],
)
def test_the_diff_applies_with_patch(tmp_path, old, added):
    name, new = "my car.jbeam", old.replace(b"1", b"2" + added)
    (tmp_path / name).write_bytes(old)
    patch = unified_diff(name, Source(old, name), Source(new, name))
    given = patch.encode(errors="surrogateescape")
    subprocess.run(["patch", "-p1", "--batch", "--fuzz=0"], input=given, cwd=tmp_path, check=True)
    assert (tmp_path / name).read_bytes() == new
    assert b"\r" not in WrittenModel({}, patch, name, None, frozenset()).diff.encode()
