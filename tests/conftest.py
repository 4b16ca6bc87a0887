from pathlib import Path

import jax
import pytest
from hypothesis import settings

import jaxbeam

jaxbeam.tune_cpu()
jax.config.update("jax_enable_x64", True)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session")
def shared():
    """Third-party measurements and mods, kept beside the checkout because of their licences."""
    folder = ROOT.parent / "shared"
    if not (folder / "measured").is_dir():
        pytest.skip("the third-party files in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def datasets():
    return ROOT / "datasets"


@pytest.fixture(autouse=True)
def in_scratch_folder(monkeypatch, tmp_path):
    """Keeps default outputs out of the checkout, and compiled programs out of the user's cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", "")
