"""Has the repository's modules rewritten as they load. No rewritten code goes into the project's own caches."""

from __future__ import annotations

import builtins
import gc
import io
import marshal
import os
import sys
from _imp import source_hash
from importlib.machinery import SourceFileLoader

from twinrun_harness.calls import entropy, origins, recorder, running
from twinrun_harness.calls.log import FOLDER, log

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

    # The code, its sites, the packages that it imports, and the package that each module it names was taken for.
    Made = tuple[CodeType, list[str], dict[str, bool], dict[str, str]]

_PYTHON = f"{sys.implementation.name}-{sys.hexversion}"
# For other processes, later checks and later runs.
_CACHE = f"{os.environ.get('TWINRUN_COMPILED', FOLDER)}.{_PYTHON}-{sys.flags.optimize}"
_replace, _open, _process_id = os.replace, io.FileIO, os.getpid
_entropy = entropy.install(os.environ["TWINRUN_SEED"]) if "TWINRUN_SEED" in os.environ else None


def _note(sites: list[str], imported: dict[str, bool]) -> None:
    for site in sites:
        log.write("site", recorder.place("call", site, site.rpartition("\t")[2], ""))
    for package, is_for_effect in imported.items():
        running.imported[package] = running.imported.get(package, False) or is_for_effect


def _rewritten(tree: Any, file: str, source: bytes) -> Made:
    from twinrun_harness.calls.rewriting import Rewriter

    rewriter, collects = Rewriter(file, source), gc.isenabled()
    # So many new nodes would start one collection after another.
    gc.disable()
    try:
        code = compile(rewriter.visit(tree), file, "exec", dont_inherit=True)
    finally:
        if collects:
            gc.enable()
    whole_file = f"{file[len(origins.ROOT) :]}\t0\t0\t\t"
    return code, [whole_file, *rewriter.sites], rewriter.imported, rewriter.packages


def _kept(path: str) -> Made | None:
    """None too if a module that it names has passed to another package."""
    try:
        with _open(path) as stream:
            made: Made = marshal.loads(stream.readall())  # noqa: S302
    except FileNotFoundError:
        return None
    return made if all(origins.of_import(module) == package for module, package in made[3].items()) else None


def _code_of(file: str, prepare: Callable[[Any, bytes], object] | None = None, preparer: str = "") -> CodeType:
    """`prepare` changes the tree first, in a way that depends on nothing but `preparer`."""
    with _open(file) as stream:
        source = stream.readall()
    path = f"{_CACHE}-{source_hash(0, f'{file}:{preparer}:'.encode() + source).hex()}"
    made = _kept(path)
    if made is None:
        tree = __import__("ast").parse(source, file)
        if prepare:
            prepare(tree, source)
        made = _rewritten(tree, file, source)
        draft = f"{path}-{_process_id()}-{id(made)}"
        with _open(draft, "w") as stream:
            stream.write(marshal.dumps(made))
        _replace(draft, path)
    _note(made[1], made[2])
    return made[0]


def install() -> None:
    original = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, name: str) -> CodeType | None:
        if type(self) is SourceFileLoader and origins.of_file[self.path] == origins.OWN:
            try:
                return _code_of(self.path)
            except (SyntaxError, RecursionError, OSError, Warning):
                # It is the file's own, or the rewritten form is past one of Python's limits.
                pass
            except Exception as error:
                log.crashed(error)
        return original(self, name)

    if sys.version_info >= (3, 14):
        # The core that coverage prefers there fails at a branch with no line, as each rewritten function has.
        os.environ["COVERAGE_CORE"] = "ctrace"
    builtins.__dict__["__twinrun__"] = recorder
    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def install_in_pytest() -> None:
    """pytest compiles tests itself. Its messages stay as they are if its own rewriting comes first."""
    from _pytest.assertion import rewrite

    hooks: Any = rewrite
    original, read, write = hooks._rewrite_test, hooks._read_pyc, hooks._write_pyc

    def rewrite_test(path: Any, config: Any) -> Any:
        if origins.of_file[str(path)] == origins.OWN:
            try:
                return os.stat(path), _code_of(
                    str(path),
                    lambda tree, source: hooks.rewrite_asserts(tree, source, str(path), config),
                    f"{hooks.PYTEST_TAG} {config.getini('enable_assertion_pass_hook')}",
                )
            except (SyntaxError, RecursionError, OSError, Warning):
                pass
            except Exception as error:
                log.crashed(error)
        return original(path, config)

    hooks._rewrite_test = rewrite_test
    hooks._read_pyc = lambda path, *rest: None if origins.of_file[str(path)] == origins.OWN else read(path, *rest)
    hooks._write_pyc = lambda state, code, *rest: (
        origins.of_file[code.co_filename] == origins.OWN or write(state, code, *rest)
    )


def begin_test(file: str = "", name: str = "") -> None:
    """With no name, the test is over. `putenv` tells the programs that it starts, and leaves `os.environ` alone."""
    if _entropy and name:
        _entropy.begin(f"{file} {name}")
    os.putenv("TWINRUN_TEST", recorder.begin_test(file, name))
