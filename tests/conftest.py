from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

NO_DATA = "the folder ../shared of public data is absent: see docs/contributing.md"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data that sits beside a checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip(NO_DATA)
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_other_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_other_skips((yield))


def _without_other_skips(report):
    """A test that is skipped for any reason but the absent data fails, so that none can lapse unseen."""
    if report.skipped and NO_DATA not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"unexpected skip: {report.longrepr}"
    return report
