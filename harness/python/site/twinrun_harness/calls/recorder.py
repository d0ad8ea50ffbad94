"""What rewritten code calls. A frame has at most one call under way, so the frame's identity finds it again."""

from __future__ import annotations

import operator
from _thread import get_ident
from functools import partial
from io import BytesIO, StringIO
from sys import _getframe, exc_info
from types import (
    AsyncGeneratorType,
    BuiltinFunctionType,
    CoroutineType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)

from twinrun_harness.calls import origins, outputs, running, snapshots, texts
from twinrun_harness.calls.log import encode, log
from twinrun_harness.calls.origins import NO_PACKAGE, OWN, STANDARD, of_callee, of_file, package_of_value
from twinrun_harness.calls.room import BATCH, room
from twinrun_harness.calls.snapshots import DEPTH, VALUES, class_name, snapshot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    # Its place, its arguments as they were, and those that it may change.
    Begun = tuple[str, str, tuple[tuple[Any, ...], dict[str, Any]] | None]

# Reads and own results are kept in such batches, while they keep pace with calls into packages.
_BATCH_OF_OTHERS = 10
# The count of a place that is recorded no more in this test.
_SPENT = -1
# Once this many of a place's reads or own results are kept, each further test adds only its first.
_OTHERS_IN_ALL = 100
_ARGUMENT_DEPTH, _ARGUMENT_VALUES = 4, 100
_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv},
    **{"%": operator.mod, "**": operator.pow, "@": operator.matmul, "&": operator.and_, "|": operator.or_},
    **{"^": operator.xor, "<<": operator.lshift, ">>": operator.rshift, "==": operator.eq, "!=": operator.ne},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "[]": operator.getitem},
    "in": operator.contains,
}
# Given a package's object, they call into it.
_PROTOCOLS = {
    *("str", "int", "float", "bool", "bytes", "list", "tuple", "set", "frozenset", "dict", "format", "join"),
    *("len", "sorted", "sum", "min", "max", "next", "round", "abs", "any", "all", "getattr", "hasattr"),
    *("gather", "wait_for", "run"),
}
_PLAIN = frozenset(map(id, (str, int, float, bool, bytes, type(None), list, dict, tuple, set)))
_CHANGEABLE = (list, dict, set, bytearray, StringIO, BytesIO)

_counts: dict[object, int] = {}
# `log.crossings` as each place began its batch.
_batch_starts: dict[object, int] = {}
_totals: dict[str, int] = {}
# The places whose reads or own results are kept no more in this test.
_full: set[str] = set()
_places: dict[tuple[object, ...], str] = {}
_pending: dict[int, Begun] = {}
# The frames of lambdas that have begun a call in this test.
_lambdas: list[int] = []
_entered: dict[int, Begun] = {}
_streams: dict[str, str] = {}


def begin_test(file: str = "", name: str = "") -> str:
    # What catches a lambda's error may be no code of the repository's, as with `assertRaises`.
    while _lambdas:
        begun = _pending.pop(_lambdas.pop(), None)
        if begun:
            _safely(_threw, begun, None)
    _counts.clear()
    _full.clear()
    running.is_in_test = bool(name)
    line = log.begin_test(file and file.replace(origins.ROOT, "", 1), name)
    _safely(room.begin_test)
    return line


def place(kind: str, site: str, package: str, callee: str, *, has_receiver: bool = False) -> str:
    key = (kind, site, package, callee, has_receiver)
    if key not in _places:
        file, line, mark, name, _ = site.split("\t")
        fields = {"kind": kind, "file": file, "line": int(line), "mark": int(mark), "name": name}
        _places[key] = encode({**fields, "package": package, "callee": callee or name, "has_receiver": has_receiver})
    return _places[key]


def _extend(key: object, count: int) -> None:
    """A function or a loop goes on only while it leads into packages."""
    answer = room.extend(count) if type(key) is tuple or log.crossings > _batch_starts.get(key, 0) else "cut"
    log.write(answer)
    if answer == "more":
        _counts[key] = count


def _counts_in(key: object) -> bool:
    count = _counts.get(key, 0)
    if count % BATCH == 0:
        if count:
            _counts[key] = _SPENT
            _safely(_extend, key, count)
            count = _counts.get(key, 0)
        _batch_starts[key] = log.crossings
    if count != _SPENT:
        _counts[key] = count + 1
    return count != _SPENT


def _has_room(site: str) -> bool:
    return _counts.get((site,)) != _SPENT and room.keeps((site,)) and _counts_in((site,))


def _has_room_for_other(site: str) -> bool:
    if site in _full or not room.keeps(site):
        _full.add(site)
        return False
    count, total = _counts.get((site, "other"), 0) + 1, _totals.get(site, 0) + 1
    _counts[site, "other"], _totals[site] = count, total
    if count == 1:
        _batch_starts[site, "other"] = log.crossings
    if count % _BATCH_OF_OTHERS == 0:
        keeps_pace = log.crossings - _batch_starts[site, "other"] >= count - 1
        if not (keeps_pace and room.extend_others(count)):
            _full.add(site)
    elif count == 1 and total >= _OTHERS_IN_ALL:
        _full.add(site)
    return True


def _safely(work: Callable[..., object], *arguments: Any) -> None:
    """The test goes on, whatever happens to the recorder."""
    try:
        if not texts.asking or get_ident() not in texts.asking:
            work(*arguments)
    except (RecursionError, MemoryError):
        # The test is at that limit itself.
        pass
    except RuntimeError as error:
        # Another thread may change a container while it is copied.
        if "during iteration" not in str(error):
            log.crashed(error)
    except Exception as error:
        log.crashed(error)


def _begin(frame: FrameType, where: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    classes = [type(one) for one in (*positional, *keywords.values())]
    may_change = any(issubclass(cls, _CHANGEABLE) or origins.facts_of(cls).is_own for cls in classes)
    taken = snapshots.arguments(positional, keywords, _ARGUMENT_DEPTH, _ARGUMENT_VALUES)
    if frame.f_code.co_name == "<lambda>":
        _lambdas.append(id(frame))
    _pending[id(frame)] = (where, taken, (positional, keywords) if may_change else None)


def _end(begun: Begun, outcome: str) -> None:
    where, taken, changeable = begun
    after = snapshots.arguments(*changeable, _ARGUMENT_DEPTH, _ARGUMENT_VALUES) if changeable else taken
    log.call(where, taken, outcome, "" if after == taken else after)


def _returned(begun: Begun, value: object) -> None:
    is_read = begun[0].startswith('{"kind":"read"')
    outcome = snapshot(value, *((3, _ARGUMENT_VALUES) if is_read else (DEPTH, VALUES)))
    if not (is_read and outcome.startswith('{"$":"opaque"')):
        _end(begun, outcome)
        if is_read:
            running.saw_read(begun[0])


def _threw(begun: Begun, error: BaseException | None) -> None:
    _end(begun, snapshots.thrown(error))


def _settle(frame: FrameType, error: BaseException | None) -> None:
    """A call that never returned has thrown: the frame's own, or one in a lambda that the error came through."""
    frames, trace = [frame], error and error.__traceback__
    while trace:
        frames.append(trace.tb_frame)
        trace = trace.tb_next
    for one in reversed(frames):
        begun = _pending.pop(id(one), None) if one is frame or one.f_code.co_name[0] == "<" else None
        if begun:
            _safely(_threw, begun, error)


def _source_of(value: Any) -> str:
    """The package whose object, generator or coroutine it is."""
    cls = type(value)
    # An error's text is only its wording.
    if id(cls) in _PLAIN or issubclass(cls, BaseException):
        return ""
    code = value.gi_code if cls is GeneratorType else value.cr_code if cls is CoroutineType else None
    code = value.ag_code if cls is AsyncGeneratorType else code
    origin = of_file[code.co_filename] if code else "" if issubclass(cls, type) else package_of_value(value)
    return "" if origin in NO_PACKAGE else origin


def _name_of(callee: Any) -> str:
    if type(callee) is MethodType and type(callee.__func__) is FunctionType:
        owner: Any = callee.__self__
        return f"{class_name(owner if issubclass(type(owner), type) else type(owner))}.{callee.__func__.__name__}"
    if type(callee) in (FunctionType, BuiltinFunctionType):
        return str(callee.__qualname__)
    return class_name(callee) if issubclass(type(callee), type) else ""


def _begin_call(
    frame: FrameType, site: str, callee: Any, positional: tuple[Any, ...], keywords: dict[str, Any]
) -> None:
    package = of_callee(callee)
    if package not in NO_PACKAGE:
        running.saw(package)
    elif package == STANDARD and site[-1] != "\t":
        # What a package hands on from the standard library is still what the repository gets from it.
        package = site.rpartition("\t")[2]
        running.saw(package)
    elif package == STANDARD and positional and site[site.rfind("\t", 0, -1) + 1 : -1] in _PROTOCOLS:
        package = _source_of(positional[0])
    elif package == STANDARD and "\tread" in site and outputs.is_read_by(callee) and _has_room_for_other(site):
        _begin(frame, place("own", site, "", "", has_receiver=True), (), {})
    if package not in NO_PACKAGE and _has_room(site):
        has_receiver = type(callee) is not FunctionType and not issubclass(type(callee), type)
        _begin(frame, place("call", site, package, _name_of(callee), has_receiver=has_receiver), positional, keywords)


def prepare(site: str, callee: Any, /, *positional: Any, **keywords: Any) -> Any:
    if _pending and id(_getframe(1)) in _pending:
        _settle(_getframe(1), exc_info()[1])
    if not callable(callee):
        return callee
    # Most calls stay in the repository's code.
    function = callee.__func__ if type(callee) is MethodType else callee
    if type(function) is not FunctionType or of_file[function.__code__.co_filename] is not OWN:
        _safely(_begin_call, _getframe(1), site, callee, positional, keywords)
    return partial(callee, *positional, **keywords) if positional or keywords else callee


def done(value: Any) -> Any:
    if _pending:
        begun = _pending.pop(id(_getframe(1)), None)
        if begun:
            _safely(_returned, begun, value)
    return value


def dropped(value: object) -> None:
    """For a call that is a whole statement. It is no change if that now gives an object, as for chaining."""
    begun = _pending.pop(id(_getframe(1)), None) if _pending else None
    if begun and value is None:
        _safely(_end, begun, '{"$":"opaque","type":"None"}')
    elif begun:
        _safely(_returned, begun, value)


def _begin_operation(frame: FrameType, site: str, sign: str, operands: tuple[Any, ...]) -> None:
    for operand in operands[: 1 if sign in ("[]", "in", "await") else 2]:
        package = _source_of(operand)
        if package and _has_room(site):
            where = place("call", site, package, f"{class_name(type(operand))} {sign} ", has_receiver=True)
            _begin(frame, where, operands, {})
            return


def operate(site: str, sign: str, left: Any, right: Any) -> Any:
    if _pending and id(_getframe(1)) in _pending:
        _settle(_getframe(1), exc_info()[1])
    if sign == "in":
        left, right = right, left
    if id(type(left)) not in _PLAIN or id(type(right)) not in _PLAIN:
        _safely(_begin_operation, _getframe(1), site, sign, (left, right))
    return partial(_OPERATIONS[sign], left, right)


def awaits(site: str, awaitable: Any) -> Any:
    _settle(_getframe(1), None)
    _safely(_begin_operation, _getframe(1), site, "await", (awaitable,))
    return awaitable


def _begin_read(frame: FrameType, site: str, owner: Any) -> None:
    is_wording = issubclass(type(owner), BaseException) and site.split("\t")[3] in ("args", "message", "msg")
    package = "" if is_wording else package_of_value(owner)
    if package and _has_room_for_other(site):
        cls = type(owner)
        name = owner.__name__ if cls is ModuleType else class_name(owner if issubclass(cls, type) else cls)
        origins.facts_of(cls).read_fields.add(site.split("\t")[3])
        _pending[id(frame)] = (place("read", site, package, name, has_receiver=True), "[]", None)


def reads(site: str, owner: Any) -> Any:
    if _pending and id(_getframe(1)) in _pending:
        _settle(_getframe(1), exc_info()[1])
    if id(type(owner)) not in _PLAIN and site not in _full and origins.may_be_a_packages(owner):
        _safely(_begin_read, _getframe(1), site, owner)
    return owner


def imported(site: str, module: str, value: object) -> None:
    if not callable(value):
        _safely(_returned, (place("read", site, site.rpartition("\t")[2], module), "[]", None), value)


def _item(site: str, package: str, value: Any) -> Any:
    if _has_room(site):
        _safely(_returned, (place("call", site, package, "next", has_receiver=True), "[]", None), value)
    return value


def each(site: str, items: Any) -> Any:
    package = _source_of(items)
    # With a first entry, a loop that gets no items is seen too.
    return map(partial(_item, site, package), items) if package and _item(site, package, "started") else items


def streams(site: str, items: Any) -> Any:
    _streams[site] = _source_of(items)
    return items


def streamed(site: str, value: object) -> None:
    if _streams.get(site):
        _item(site, _streams[site], value)


def gives(site: str, value: Any) -> Any:
    if _has_room_for_other(site):
        _safely(_returned, (place("own", site, "", "", has_receiver=True), "[]", None), value)
    return value


def again(site: str) -> bool:
    return _counts.get(site) != _SPENT and _counts_in(site)


def _note_entry(frame: FrameType, site: str, values: tuple[Any, ...], has_result: bool) -> None:  # noqa: FBT001
    caller, name = frame.f_back, frame.f_code.co_name
    package = of_file[caller.f_code.co_filename] if caller else STANDARD
    # A compiled package has no frame of its own.
    under_way = _pending.get(id(caller), ("",))[0]
    if under_way.startswith('{"kind":"call"'):
        package = under_way.partition('"package":"')[2].partition('"')[0]
    if name.startswith("__") and name != "__call__":
        return
    if package not in NO_PACKAGE and room.keeps((site, package)):
        handed = snapshots.arguments(values, {}, DEPTH - 1, VALUES, is_brief=False)
        log.call(place("callback", site, package, ""), "[]", handed, "")
    if has_result and package != origins.RUNNER and _has_room_for_other(site):
        where = place("own", site, "", "", has_receiver=site[-1] != "\t")
        _entered[id(frame)] = (where, snapshots.arguments(values, {}, 2, _ARGUMENT_VALUES // 4), None)


def _entry(*, has_result: bool) -> Callable[[str, tuple[Any, ...]], bool]:
    def enter(site: str, values: tuple[Any, ...]) -> bool:
        if texts.asking and get_ident() in texts.asking and _getframe(1).f_code.co_name != "__del__":
            raise texts.Noticeable
        if _counts.get(site) == _SPENT or not _counts_in(site):
            return False
        frame = _getframe(1)
        caller = frame.f_back
        is_from_own = caller and of_file[caller.f_code.co_filename] is OWN and id(caller) not in _pending
        if not is_from_own or (has_result and site not in _full):
            _safely(_note_entry, frame, site, values, has_result)
        return True

    return enter


enter = _entry(has_result=True)
# For a generator or a lambda.
enter_only = _entry(has_result=False)


def leave(value: Any) -> Any:
    begun = _entered.pop(id(_getframe(1)), None)
    if begun:
        _safely(_returned, begun, value)
    return value


def caught() -> None:
    if _pending:
        _settle(_getframe(1), exc_info()[1])


class _Scope:
    """Sees an error leave a `with` block or a function."""

    def __init__(self, *, is_function: bool) -> None:
        self._is_function = is_function

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> None:
        if _pending and (error is not None or id(_getframe(1)) in _pending):
            _settle(_getframe(1), error)
        begun = _entered.pop(id(_getframe(1)), None) if self._is_function else None
        if begun:
            _safely(_returned if error is None else _threw, begun, error)


block, function = _Scope(is_function=False), _Scope(is_function=True)
