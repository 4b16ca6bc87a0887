import pytest
from ringing import RingingRig

from fitting.experiments import rigs


@pytest.fixture
def closed_form(monkeypatch):
    monkeypatch.setattr(rigs, "build_rig", RingingRig, raising=False)
