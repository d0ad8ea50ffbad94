"""Whether any code of an upgraded package ran for the repository, beyond what loads it.

Calls are watched only while a package is loaded and has not been seen to run.
"""

from __future__ import annotations

import os
import sys
from io import FileIO

from twinrun_harness.calls import origins
from twinrun_harness.calls.log import FOLDER
from twinrun_harness.versions import PACKAGES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

is_in_test = False
# The packages that the repository's code imports, and whether for their effect.
imported: dict[str, bool] = {}
_unseen = set(PACKAGES)
_watched: set[str] = set()


def saw_import(module: str) -> None:
    package = origins.of_import(module)
    if package in _unseen and package not in _watched:
        if sys.getprofile() not in (None, _watch):
            saw(package)
            return
        _watched.add(package)
        sys.setprofile(_watch)
        __import__("threading").setprofile(_watch)


def saw(package: str) -> None:
    """It says so at once, as a forked process or a worker may end without a word."""
    if package in _unseen:
        _unseen.discard(package)
        _watched.discard(package)
        FileIO(f"{FOLDER}.ran-{package}", "w").close()


def saw_read(place: str) -> None:
    """A constant is all that some packages have."""
    if _watched:
        saw(place.partition('"package":"')[2].partition('"')[0])


def _watch(frame: FrameType, event: str, _argument: object) -> None:
    if not _watched:
        sys.setprofile(None)
    elif event == "call" and origins.of_file[frame.f_code.co_filename] in _watched and _is_for_the_repository(frame):
        saw(origins.of_file[frame.f_code.co_filename])


def _is_for_the_repository(callee: FrameType) -> bool:
    package = origins.of_file[callee.f_code.co_filename]
    frame: FrameType | None = callee
    while frame is not None:
        file = frame.f_code.co_filename
        if file.startswith(("<frozen importlib", origins.HARNESS)):
            return False
        if origins.of_file[file] == origins.OWN or file == "<string>" and frame.f_back is None:
            return True
        # Another package builds on it as it loads, as with a decorator.
        if frame.f_code.co_name == "<module>" and origins.of_file[file] not in (package, *origins.NO_PACKAGE):
            return True
        frame = frame.f_back
    return is_in_test


def is_idle(package: str, *, is_compiled: bool) -> bool:
    """Compiled code is seen to run only where the repository calls it itself."""
    is_watched = package in _watched and sys.getprofile() is _watch and not os.path.exists(f"{FOLDER}.ran-{package}")
    return is_watched and not imported.get(package) and (package in imported or not is_compiled)
