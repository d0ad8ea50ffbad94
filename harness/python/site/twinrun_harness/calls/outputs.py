"""The text files that a check writes. What a package puts into one shows only when the repository reads it back."""

from __future__ import annotations

from io import TextIOWrapper
from os import stat
from time import time
from types import BuiltinFunctionType, MethodType

_BEGAN = time()


def is_read_by(callee: object) -> bool:
    try:
        if type(callee) is BuiltinFunctionType and type(callee.__self__) is TextIOWrapper:
            file: str | int = callee.__self__.fileno()
        elif type(callee) is MethodType and getattr(callee.__func__, "__qualname__", "").endswith("Path.read_text"):
            file = str(callee.__self__)
        else:
            return False
        facts = stat(file)
    except (OSError, ValueError):
        return False
    # A pipe has no size.
    return facts.st_size > 0 and facts.st_mtime >= _BEGAN
