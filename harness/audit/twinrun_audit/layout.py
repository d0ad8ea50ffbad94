"""Where an audit's files are. Both sides' paths have the same length, so that neither costs more to handle."""

from __future__ import annotations

import os
from pathlib import Path

WORK = Path(os.environ.get("TWINRUN_WORK", "/work"))
SIDES = ("base", "head")


class BadInput(Exception):
    """The request or the project is at fault, and the message says how."""


def source(side: str) -> Path:
    return WORK / side / "source"


def site(side: str) -> Path:
    """The project as installed, without its dependencies."""
    return WORK / side / "site"


def dependencies(side: str) -> Path:
    return WORK / side / "dependencies"


def test_tools() -> Path:
    """What the project's tests need beyond that, for both sides."""
    return WORK / "testing"


def relative(file: str) -> str:
    """Of a file of head's, as a receipt names it."""
    return str(Path(file).relative_to(site("head")))
