"""A pytest plugin, loaded by pyproject.toml, for what holds for the suite as a whole."""

import signal

import pytest

SLOW = ("tests/cluster/test_slurm.py", "tests/report/test_page.py::test_in_a_browser")


def pytest_configure():
    """A shell's background job ignores SIGINT, and so would every program that a test interrupts.

    Unlike SIG_IGN, a handler that does nothing is not inherited.
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW):
            item.add_marker("slow")
