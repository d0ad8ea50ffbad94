"""Reports the results of unittest's text runner, and keeps it from stopping at the first failure."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any
from unittest.case import TestCase
from unittest.result import TestResult
from unittest.runner import TextTestRunner
from unittest.suite import BaseTestSuite, TestSuite

from twinrun_harness.report import IS_RECORDED, TestReport, begin_test, is_ignored, is_passed_over, worse

_STATUS_BY_METHOD = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


@functools.lru_cache(maxsize=None)
def _module_file(dotted: str) -> str:
    """The file of the longest leading part of a name that is a module."""
    while dotted:
        file = getattr(sys.modules.get(dotted), "__file__", None)
        candidates = [os.path.join(folder, *dotted.split(".")) + ".py" for folder in sys.path]
        file = file or next(filter(os.path.isfile, candidates), None)
        if file:
            return os.path.abspath(file)
        dotted = dotted.rpartition(".")[0]
    return ""


def _identify(test: TestCase) -> tuple[str, str]:
    """A test's file and name. unittest reports a failed import or set-up as a stand-in test, which gets no name."""
    identifier, module = test.id(), type(test).__module__
    if module == "unittest.loader":
        return _module_file(identifier.split(".", 3)[-1]), ""
    fixture = re.fullmatch(r"(\w+) \((.+)\)", identifier)
    if module == "unittest.suite" and fixture:
        # A failed teardown costs no test, so under its file's id it could hide behind a set-up that is ignored.
        return _module_file(fixture[2]), identifier if fixture[1].startswith("tearDown") else ""
    if identifier.startswith(module + "."):
        return _module_file(module), identifier[len(module) + 1 :].replace(".", "::")
    return _module_file(identifier), identifier


class _Recorder:
    """Listens to one result object, whatever its class."""

    def __init__(self, result: TestResult) -> None:
        self._result = result
        # By identity, since one test may be in a suite twice. Holding the test keeps its identity unique.
        self.outcomes: dict[int, tuple[TestCase, str, str]] = {}
        for method in [*_STATUS_BY_METHOD, "addSubTest"]:
            setattr(result, method, functools.partial(self._add, method, getattr(result, method)))
        start, stop = result.startTest, result.stopTest
        result.startTest = lambda test: (begin_test(*_identify(test)), start(test))[1]  # type: ignore[method-assign, func-returns-value]
        result.stopTest = lambda test: (stop(test), begin_test())[0]  # type: ignore[method-assign, func-returns-value]

    def _add(self, method: str, original: Any, test: TestCase, *details: Any) -> None:
        if is_ignored(*_identify(test)):
            return
        original(test, *details)
        error = details[-1] if details and isinstance(details[-1], tuple) else None
        # A subtest that passes or is skipped says nothing of its test, which is reported on its own.
        if (method == "addSubTest" and error is None) or hasattr(test, "test_case"):
            return
        status = _STATUS_BY_METHOD.get(method, "failed")
        _, earlier, message = self.outcomes.get(id(test), (test, None, ""))
        if error and status == "failed":
            message += f"{error[0].__name__}: {error[1]}\n\n{self._result._exc_info_to_string(error, test)}"  # type: ignore[attr-defined]
        self.outcomes[id(test)] = (test, worse(earlier, status), message)


def _narrow(suite: Any) -> None:
    if isinstance(suite, BaseTestSuite):
        tests: list[Any] = list(suite)
        suite._tests = [test for test in tests if not (isinstance(test, TestCase) and is_passed_over(*_identify(test)))]
        for test in suite:
            _narrow(test)


def _is_in_a_worker(result: TestResult) -> bool:
    return any(kind.__name__ == "RemoteTestResult" for kind in type(result).__mro__)


def _follow_djangos_workers() -> None:
    """With `--parallel`, the runner's own result hears of a test only after another process has run it."""
    start, stop = TestResult.startTest, TestResult.stopTest

    def start_test(self: TestResult, test: TestCase) -> None:
        if _is_in_a_worker(self):
            begin_test(*_identify(test))
        start(self, test)

    def stop_test(self: TestResult, test: TestCase) -> None:
        stop(self, test)
        if _is_in_a_worker(self):
            begin_test()

    TestResult.startTest, TestResult.stopTest = start_test, stop_test  # type: ignore[method-assign]


def _follow_class_set_ups() -> None:
    """Their calls belong to no test, and a doubt about one would cost reruns of the whole suite."""
    set_up = TestSuite._handleClassSetUp  # type: ignore[attr-defined]

    def handle(self: TestSuite, test: TestCase, result: TestResult) -> None:
        # A suite that a test runs is that test's business.
        is_followed = "addSuccess" in vars(result) or _is_in_a_worker(result)
        if not is_followed or type(test) is getattr(result, "_previousTestClass", None):
            set_up(self, test, result)
            return
        begin_test(_identify(test)[0], f"{type(test).__name__}::setUpClass")
        try:
            set_up(self, test, result)
        finally:
            begin_test()

    TestSuite._handleClassSetUp = handle  # type: ignore[attr-defined]


def install() -> None:
    if IS_RECORDED:
        _follow_class_set_ups()
        _follow_djangos_workers()
    original_run = TextTestRunner.run

    @functools.wraps(original_run)
    def run(self: TextTestRunner, test: Any) -> Any:
        report = TestReport.start()
        if report is None:
            return original_run(self, test)
        self.failfast = False
        if "TWINRUN_ONLY" in os.environ:
            _narrow(test)
        result = self._makeResult()
        recorder = _Recorder(result)
        self._makeResult = lambda: result  # type: ignore[method-assign]
        finished = False
        try:
            original_run(self, test)
            finished = not result.shouldStop
            return result
        finally:
            del self._makeResult
            for case, status, message in recorder.outcomes.values():
                report.test(*_identify(case), status, message)
            report.end(finished=finished)

    TextTestRunner.run = run  # type: ignore[method-assign]
