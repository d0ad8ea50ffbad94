"""Looks a JavaScript target up on both sides, and gathers the calls that the package makes of it."""

from __future__ import annotations

import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from .. import layout
from ..language import Missing, Opening
from ..layout import SIDES, BadInput
from ..samples import samples
from ..seeds import Seeds
from ..side import Side, Stop
from ..subject import Subject
from ..terms import Node, from_json
from . import install
from .changes import BundleChanges
from .guessing import Guesser
from .node import NodeSide, setup_for, survey

MOST_REACHED_METHODS = 10
RESERVED = (
    r"[aino]|library|test|assert|inspect|createHash|firstItems|await|break|case|catch|class|const|continue|debugger"
)
RESERVED += (
    "|delete|do|else|enum|eval|export|extends|false|finally|for|function|if|import|in|instanceof|interface|let|new"
)
RESERVED += (
    "|null|package|private|public|return|static|super|switch|this|throw|true|try|typeof|var|void|while|with|yield"
)


def name_for(specifier: str, export: str) -> str:
    last = re.sub(r"\.[cm]?[jt]s$", "", specifier).rpartition("/")[2]
    name = re.sub(r"\W+(\w?)", lambda found: found[1].upper(), last) if export == "default" else export
    return f"{name}_" if re.fullmatch(RESERVED, name) else f"_{name}" if name[:1].isdigit() else name


def statement_for(name: str, export: str) -> str:
    """It holds whichever format the module has on either side."""
    if export == "default":
        return f"const {name} = library.default?.default ?? library.default ?? library;"
    return f"const {name} = library.{export} ?? library.default?.{export};"


def inspect(side: str, target: str, name: str, imports: dict[str, str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The target, and the module's exports."""
    with NodeSide(side, setup_for(side, target.partition(":")[0], imports)) as worker:
        try:
            failure = worker.import_failures().get("library")
        except BadInput as error:
            raise Missing(side, target, str(error)) from None
        answer = failure or worker.ask("inspect", [name], seconds=10)[0]
        if not isinstance(answer, dict):
            raise Missing(side, target, answer.text if isinstance(answer, Stop) else f"{answer[0]}: {answer[1]}")
        [exported] = worker.ask("exports", [None], seconds=10)
        return answer, exported if isinstance(exported, dict) else {}


def parameters_of(declared: list[dict[str, Any]] | None, count: int = 1) -> list[dict[str, Any]]:
    untyped = [{"name": "text", "shape": None, "required": True, "is_rest": False}] * count
    return [
        {
            **one,
            "kind": "VAR_POSITIONAL" if one["is_rest"] else "POSITIONAL_ONLY",
            "annotation": json.dumps(one["shape"]),
        }
        for one in (untyped if declared is None else declared)
    ]


def open_target(target: str, changes: BundleChanges) -> Opening:
    specifier, _, path = target.partition(":")
    export, _, member = path.partition(".")
    bare = name_for(specifier, export)
    imports = {bare: statement_for(bare, export)}
    (found, exported), (on_head, exported_by_head) = (inspect(side, target, bare, imports) for side in SIDES)
    is_callable = found["place"] is not None

    shared = [one for one in exported if one in exported_by_head and one != "default"]
    names = {one: f"{bare}.{one}" if export == "default" else name_for(specifier, one) for one in shared}
    own = name_for(specifier, "default")
    own = f"{own}_" if export != "default" and own in names.values() else own
    imports = {own: statement_for(own, "default"), **imports}
    imports.update({name: statement_for(name, one) for one, name in names.items() if export != "default"})
    aliases = [name_for(specifier, "default"), *[found["name"]] * (export == "default" and len(found["name"]) > 2)]
    if export == "default":
        names.update({one: bare for one in shared if is_callable and exported[one] == found["place"]})
    words = [member or export] if member or export != "default" else aliases + ([] if is_callable else shared)
    folders = sorted({str(layout.site(side).resolve()) for side in SIDES})
    known = {"names": names, "own": own, "aliases": aliases, "package": changes.package}
    file = changes.base.files[specifier] if install.is_repository() else specifier
    ways = ["library.default", "whole", "library"] if export == "default" else [f"library.{export}", f"whole.{export}"]
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(survey, "harvest", folders, words, known)
        types, harvest = survey("signatures", file, [*ways, f"library.default.{export}"]), reading.result()
    calls = [one for one in map(from_json, harvest["calls"]) if isinstance(one, Node)]

    ways_called = {one.name for one in calls}
    is_class = found["is_class"] or (
        bool(found["methods"]) and (f"new {bare}" in ways_called or bare not in ways_called)
    )
    name = f"new {bare}" if is_class else bare
    calls = [replace(one, name=name) if one.name in (bare, f"new {bare}") else one for one in calls]
    chained = {one.name[1:] for one in calls if one.name[0] == "." and getattr(one.parts[0], "name", "") == name}
    methods = {f"{bare}.{key}": parameters_of(types["statics"].get(key)) for key in found["statics"]}
    methods.update({f".{key}": parameters_of(types["methods"].get(key)) for key in found["methods"]})
    # What a function returns may have methods, or be a function.
    of_results = [] if is_class else sorted(key for key in chained if key not in ("then", "catch", "finally"))
    methods.update({f".{key}": parameters_of(types["methods"].get(key), 0) for key in of_results})

    def roots(key: str, side: int) -> list[Any]:
        one, bundle = (found, on_head)[side], changes.bundles[side]
        place = {**one["statics"], **one["methods"]}.get(key)
        return bundle.roots(key, place) if place is not None else bundle.properties.get(key, [])

    def reached_from(keys: list[str], with_own: bool, by_name_only: bool = False) -> list[Any]:
        runnable = []
        for side, (one, bundle) in enumerate(zip((found, on_head), changes.bundles)):
            start = bundle.roots(export, one["place"]) if with_own else []
            runnable += bundle.runnable(
                [*start, *(root for key in keys for root in roots(key.rpartition(".")[2], side))], by_name_only
            )
        return [key for key in dict.fromkeys(runnable) if key in changes.reachers]

    if member:
        focus = [key for key in methods if key.endswith(f".{member}")]
        if not focus:
            raise BadInput(f"`{target}` is no public function or method; name an export, or a function of one")
    else:
        is_whole = is_class or not is_callable or export == "default"
        changing = [key for key in methods if is_whole and reached_from([key], False)]
        others = changing or ([] if is_callable else list(methods))
        others = [
            key
            for key in others
            if not is_callable or key[0] == "." or found["statics"][key[len(bare) + 1 :]] != found["place"]
        ]
        others += [f".{key}" for key in of_results if f".{key}" not in others]
        others.sort(key=lambda key: key not in ways_called)
        focus = [*[name] * is_callable, *others[:MOST_REACHED_METHODS]]
        if not focus:
            raise BadInput(f"`{target}` is no function or class, and has no public function")
    start = [key for key in focus if key != name], is_callable and (not member or focus[0][0] == ".")
    reached, called = reached_from(*start), reached_from(*start, by_name_only=True)
    subject = Subject(target, imports)

    def find_seeds(base: Side, head: Side) -> Seeds:
        literals = harvest["literals"] + samples(layout.site("base"))
        seeds = Seeds((base, head), subject.new_lines, Guesser, literals, calls)
        parameters = parameters_of(
            types["parameters"] or None, max(found["length"], 1) - is_class * (not found["length"])
        )
        wanted = {key: one for key, one in methods.items() if key in focus or is_class}
        seeds.find_all(name, parameters if is_callable else None, wanted, focus)
        # What looks like a call on the result may be one on another module's.
        idle = {f".{key}" for key in of_results} - {one.name for one in seeds.accepted}
        focus[1:] = [key for key in focus[1:] if key not in idle]
        makers = [one for one in seeds.objects(name) if seeds.outcome(one) == "<function>"]
        if makers and not member:
            seeds.find(".", parameters_of(types["methods"].get("")), makers)
            focus[:] = [".", *(key for key in focus[1:] if key != ".")]
        return seeds

    return Opening(subject, name, focus, reached, called, find_seeds, dict.fromkeys(SIDES, True))
