import json

import pytest


@pytest.fixture
def make_files(tmp_path):
    """Writes {relative path: text, bytes or JSON data} into a new folder, and returns the folder."""

    def make(files, folder="car"):
        for name, content in files.items():
            path = tmp_path / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / folder

    return make
