import pytest


@pytest.fixture
def on_both(monkeypatch):
    """Calls `work()` with each lowering, and returns the plain result and the native one."""

    def run(work):
        results = []
        for engine in ("plain", "native"):
            monkeypatch.setenv("JAXBEAM_ENGINE", engine)
            results.append(work())
        return results

    return run


@pytest.fixture(params=["plain", "native"])
def engine(request, monkeypatch):
    monkeypatch.setenv("JAXBEAM_ENGINE", request.param)
    return request.param
