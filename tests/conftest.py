import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
NO_DATA = "the public data is not beside the checkout"

if sys.platform == "win32":
    collect_ignore = ["files/test_limits.py", "files/test_replacing.py"]  # They set POSIX limits.
    # Tests spell out their files byte for byte. fillin itself reads and writes only bytes.
    _read, _write = Path.read_text, Path.write_text
    Path.read_text = lambda path, encoding="utf-8", **more: _read(path, encoding, **more)
    Path.write_text = lambda path, text, encoding="utf-8", newline="": _write(
        path, text, encoding, newline=newline
    )


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data beside the checkout, which may not be redistributed."""
    if not SHARED_DATA.is_dir():
        pytest.skip(NO_DATA)
    return SHARED_DATA


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("Windows has no fork, links or POSIX signals")


def pytest_configure(config):
    config.addinivalue_line("markers", "posix: needs what Windows lacks")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


def fail_if_skipped(report, config):
    """CI has the browser and every library, so only a lack of the data excuses a test there."""
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if SHARED_DATA.is_dir() or NO_DATA not in reason:
            report.outcome, report.longrepr = "failed", f"{reason}, under --no-skips"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)
