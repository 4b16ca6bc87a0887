import pytest
from ringing import RingingRig

from fitting import rigs


@pytest.fixture
def closed_form(monkeypatch):
    monkeypatch.setattr(rigs, "build_rig", RingingRig, raising=False)


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    """Keeps default outputs out of the checkout, and compiled programs out of the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
