import pytest
from browser import chromium


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright holds the thread's event loop while it runs."""
    with chromium() as running:
        yield running
