import pytest


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    """Keeps default outputs out of the checkout, and compiled programs out of the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
