import pytest

from fitting.telemetry import read


@pytest.fixture
def log_of(tmp_path):
    """Reads text as a telemetry file."""

    def make(text, name="log.csv", encoding="utf-8", **options):
        path = tmp_path / name
        path.write_bytes(text.encode(encoding))
        return read(path, **options)

    return make
