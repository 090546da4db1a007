"""A pytest plugin, loaded by pyproject.toml, for what holds for the suite as a whole."""

import signal

import pytest

# These need Slurm or a browser, or run the workflow again for one optional feature.
SLOW = (
    "tests/cluster/test_slurm.py",
    "tests/report/test_page.py::test_in_a_browser",
    "tests/lang/test_language_in_the_workflow.py",
    "tests/lang/test_lm_in_the_workflow.py",
    "tests/pretrained/test_encoder_runs.py::TestFinished",
    "tests/refinement/test_in_the_workflow.py",
    "tests/release/test_later_run.py",
    "tests/track/test_real_workflow.py",
    "tests/training/test_ddp.py::test_in_the_workflow",
)


def pytest_configure():
    """A shell's background job ignores SIGINT, and so would every program that a test interrupts.

    Unlike SIG_IGN, a handler that does nothing is not inherited.
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


def _has_module_fixture(item):
    definitions = item._fixtureinfo.name2fixturedefs.values()
    return any(stack[-1].scope == "module" for stack in definitions)


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses, and before xdist reads the groups
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW) or "visdom_python" in item.fixturenames:
            item.add_marker("slow")
        # Or each worker would make the fixture again, which is often a run of the workflow.
        if _has_module_fixture(item) and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))
