"""Reports pytest's results, and keeps it from stopping at the first failure."""

from __future__ import annotations

import os
from collections.abc import Iterator

import pytest

from twinrun_harness.report import IS_RECORDED, TestReport, begin_test, is_ignored, is_passed_over, worse

if IS_RECORDED:
    from twinrun_harness.calls import loading

    loading.install_in_pytest()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    if config.option.collectonly or config.option.help:
        return
    report = TestReport.start()
    if report is not None or hasattr(config, "workerinput"):
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        config.option.stepwise = False
    if report is not None:
        config.pluginmanager.register(_Reporter(report, config))


def _locate(config: pytest.Config, node_id: str) -> tuple[str, str]:
    file, _, name = node_id.partition("::")
    return os.path.normpath(os.path.join(getattr(config, "rootpath", "."), file)), name


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    begin_test(*_locate(item.config, item.nodeid))
    yield
    begin_test()


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    located = [(item, _locate(config, item.nodeid)) for item in items]
    items[:] = [item for item, place in located if not is_ignored(*place) and not is_passed_over(*place)]


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport | None:
    if is_ignored(*_locate(collector.config, collector.nodeid)):
        return pytest.CollectReport(collector.nodeid, "passed", None, [])
    return None


class _Reporter:
    def __init__(self, report: TestReport, config: pytest.Config) -> None:
        self._report = report
        self._config = config
        self._open: dict[str, tuple[str, str]] = {}
        self._finished = False
        self._interrupted = False

    def _write(self, node_id: str, status: str, message: str) -> None:
        self._report.test(*_locate(self._config, node_id), status, message)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._write(report.nodeid.partition("::")[0], report.outcome, report.longreprtext)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        status, message = self._open.get(report.nodeid, (None, ""))
        # A subtest that is skipped leaves its test passing; an attempt that a plugin repeats counts for nothing.
        is_subtest = hasattr(report, "context")
        if report.failed or (report.skipped and not is_subtest) or (report.passed and report.when == "call"):
            self._open[report.nodeid] = (worse(status, report.outcome), message + _message(report))
        if report.when == "teardown" and report.nodeid in self._open:
            self._write(report.nodeid, *self._open.pop(report.nodeid))

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        # A worker that crashes reports no teardown.
        for node_id, result in self._open.items():
            self._write(node_id, *result)
        # Passed, failed, or found no tests; any other status means that it was stopped.
        self._finished = exitstatus in (0, 1, 5) and not self._interrupted

    def pytest_keyboard_interrupt(self) -> None:
        # `pytest.exit` comes this way, with any status it likes.
        self._interrupted = True

    def pytest_unconfigure(self) -> None:
        self._report.end(finished=self._finished)


def _message(report: pytest.TestReport) -> str:
    """The error first: a traceback opens with the test's own source."""
    if not report.failed:
        return ""
    crash = getattr(getattr(report.longrepr, "reprcrash", None), "message", "")
    return f"{crash}\n\n{report.longreprtext}\n"
