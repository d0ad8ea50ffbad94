"""Imported as each interpreter of a check starts. Imports as little as it can, so as to change nothing."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _UnittestFinder:
    """Hooks unittest's runner when the program imports it."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "unittest.main":
            return None
        # `unittest.main` imports the runner anyway, and comes after all else that the hook needs.
        from twinrun_harness import unittest_hook

        unittest_hook.install()
        return None


class _WatchingFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        uses.saw_import(name)
        if IS_RECORDED:
            running.saw_import(name)
        return None


if os.environ.get("TWINRUN_REPORTS"):
    from twinrun_harness import versions
    from twinrun_harness.report import IS_RECORDED

    if IS_RECORDED:
        from twinrun_harness.calls import loading, running

        loading.install()

    sys.meta_path.insert(0, _UnittestFinder())
    atexit.register(versions.report_loaded)
    from twinrun_harness import uses

    sys.meta_path.insert(0, _WatchingFinder())
    atexit.register(uses.report)
    if os.environ.get("TWINRUN_EDITED", "[]") != "[]":
        from twinrun_harness import edited

        edited.watch()
