"""Asks a package's object for its text, where that runs nothing which a test could notice."""

from __future__ import annotations

import re
from _thread import get_ident
from sys import getprofile, gettrace, setprofile, settrace

from twinrun_harness.calls import origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType

# Watching is slow, and from Python 3.12 on it slows all that follows.
_WATCHED_TEXTS = 3
_MOST_CALLS = 300
_TOUCHES_THE_WORLD = re.compile(r"(read|recv|send|write|exec|fetch|connect|open|next|sleep|stat|seek|warn|acquire)")

# The threads that are asking now.
asking: set[int] = set()


class Noticeable(BaseException):
    """Stops a text before it does what a test could notice."""


def text_of(value: object, ask: Callable[[object], str]) -> str | None:
    facts = origins.facts_of(type(value))
    if not facts.may_give_text:
        return None
    facts.texts_taken += 1
    asking.add(get_ident())
    try:
        return _watched(value, ask) if facts.texts_taken <= _WATCHED_TEXTS else ask(value)
    except Noticeable:
        facts.may_give_text = False
    except Exception:  # noqa: S110
        # An object that is half made, or closed.
        pass
    finally:
        asking.discard(get_ident())
    return None


def _watched(value: object, ask: Callable[[object], str]) -> str:
    calls = 0

    def watch(frame: FrameType, event: str, callee: object) -> None:
        nonlocal calls
        if event == "call":
            calls += 1
            if calls > _MOST_CALLS or origins.of_file[frame.f_code.co_filename] in (origins.OWN, origins.RUNNER):
                raise Noticeable
        elif event == "c_call" and _TOUCHES_THE_WORLD.match(getattr(callee, "__name__", "")):
            raise Noticeable

    profile, trace = getprofile(), gettrace()
    if profile is not None and not callable(profile):
        raise Noticeable
    # A tracer would see a call that never returns.
    settrace(None)
    setprofile(watch)
    try:
        return ask(value)
    finally:
        setprofile(profile)
        settrace(trace)
