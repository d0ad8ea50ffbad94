"""What differs between the two sides' bundles, by the names that definitions use. It errs towards too many."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, Iterable

from .. import layout
from ..changes import Changes, Key
from ..language import Missing
from ..layout import SIDES, BadInput
from ..picking import grouped
from ..side import Stop
from ..steering import CHANGED, LEADING
from . import install
from .node import NodeSide, setup_for, survey

# These are used with no name, or by the language itself.
IMPLICIT = ("constructor", "toString", "toJSON", "valueOf", "next", "then")
NOT_LIBRARY = (
    r"(^|/)(\.|_*(tests?|specs?|docs?|examples?|bench\w*|scripts|node_modules)_*[./])|\.(test|spec|test-d|d|config)\."
)


class Bundle:
    """One side's definitions, as `definitions.cjs` gives them."""

    def __init__(self, side: str, targets: dict[str, str]) -> None:
        self.files = {}
        for specifier, target in targets.items():
            self.files[specifier] = survey("entry", side, specifier, install.is_repository()).get("file")
            if not self.files[specifier]:
                raise Missing(side, target, f"the package offers no module `{specifier}`")
        answer = survey("bundle", side, self.files)
        if "failure" in answer:
            raise Missing(side, next(iter(targets.values())), answer["failure"])
        self.inputs: list[str] = answer["inputs"]
        self.units: dict[Key, dict[str, Any]] = {}
        taken: Counter[Key] = Counter()
        for unit in answer["definitions"]:
            key = (re.sub(r"^(\.\./)+(needs/|node_modules/)*", "node_modules/", unit["file"]), unit["name"])
            taken[key] += 1
            self.units[key if taken[key] == 1 else (key[0], f"{key[1]}#{taken[key]}")] = unit
        keys = list(self.units)
        self.members = grouped(
            (key for key in keys if self.units[key]["owner"] is not None), lambda key: keys[self.units[key]["owner"]]
        )
        self.variables = grouped(
            ((name, key) for key in keys for name in self.units[key]["variables"]), lambda pair: pair[0]
        )
        self.properties = grouped(keys, lambda key: self.units[key]["property"])
        self.used = {key: self.uses(key) for key in keys}

    def uses(self, key: Key) -> set[Key]:
        unit = self.units[key]
        found = {one for one in self.members.get(key, ()) if self.units[one]["property"] in IMPLICIT}
        for name in unit["names"]:
            # What a module assigns to its exports counts for the variable outside it.
            near = [one for _, one in self.variables.get(name, ()) if self.is_in_view(unit, self.units[one])]
            found.update(near, *(self.members.get(one, ()) for one in near if "[]" in unit["properties"]))
        return found.union(
            *(self.properties.get(name, ()) for name in unit["properties"] if name not in ("exports", "default"))
        ) - {key}

    @staticmethod
    def is_in_view(user: dict[str, Any], defined: dict[str, Any]) -> bool:
        is_handed_out = defined["property"] in ("exports", "default") or defined["text"].startswith("return")
        return is_handed_out or bool(user["scopes"][: len(defined["scopes"])] == defined["scopes"])

    def at(self, place: int | None) -> list[Key]:
        """The innermost definition at this place of the bundle."""
        around = [
            key for key, unit in self.units.items() if place is not None and unit["span"][0] <= place < unit["span"][1]
        ]
        return around[-1:]

    def runnable(self, roots: Iterable[Key], by_name_only: bool = False) -> list[Key]:
        """The nearest first."""
        queue = list(dict.fromkeys(roots))
        seen = set(queue)
        for key in queue:
            used = {one for one in self.used[key] if not by_name_only or self.is_called(key, one)}
            queue += sorted(used - seen)
            seen |= used
        return queue

    def is_called(self, user: Key, used: Key) -> bool:
        """Not through a property, which any object may have, nor by a statement that ran as the module loaded."""
        unit = self.units[used]
        return bool(unit["is_callable"] and set(unit["variables"]) & set(self.units[user]["names"]))

    def roots(self, name: str, place: int | None) -> list[Key]:
        """Of an export. What a factory made is defined in the factory, and has its arguments where it is named."""
        named = [*self.properties.get(name, ()), *(key for _, key in self.variables.get(name, ()))]
        return [*self.at(place), *(key for key in named if not self.units[key]["is_callable"])]


def is_own(key: Key) -> bool:
    return bool(key[0]) and "node_modules/" not in key[0] and not key[0].endswith("entry.mjs")


class BundleChanges(Changes):
    def __init__(self, targets: list[str]) -> None:
        self.package = install.package_name()
        specifiers = {target.partition(":")[0]: target for target in targets or [f"{self.package}:default"]}
        for specifier, target in specifiers.items():
            if not f"{specifier}/".startswith(f"{self.package}/"):
                raise BadInput(f"`{target}` is not part of the package `{self.package}`")
        self.base, self.head = self.bundles = [Bundle(side, specifiers) for side in SIDES]
        texts = [{unit["text"] for unit in one.units.values()} for one in self.bundles]
        changed = {
            key
            for bundle, other, others in zip(self.bundles, self.bundles[::-1], texts[::-1])
            for key, unit in bundle.units.items()
            if key[0]
            and (unit["text"] != other.units[key]["text"] if key in other.units else unit["text"] not in others)
        }
        users: dict[Key, set[Key]] = {}
        for bundle in self.bundles if changed else ():
            for key, used in bundle.used.items():
                for one in (*used, *(bundle.members.get(key, ()) if bundle.units[key]["is_callable"] else ())):
                    users.setdefault(one, set()).add(key)
        self.unbundled = [] if targets else self.changed_elsewhere()
        self.public: dict[Key, str] | None = None
        super().__init__(sorted(changed) + self.unbundled, users, self.base.members)
        self.old_statements = {text for unit in self.base.units.values() for text, *_ in unit["statements"]}
        for side, bundle in zip(SIDES, self.bundles):
            lines = {
                start: [self.path(key), line]
                for key in changed
                if side == "head"
                for line, start in self.new_statements(key)
            }
            survey("instrument", side, self.spans(bundle), lines)

    def changed_elsewhere(self) -> list[Key]:
        """Code that the package's main module does not load."""
        base, head = (layout.site(side) for side in SIDES)
        if not install.is_repository():
            return []
        paths = sorted(
            str(path.relative_to(head)) for pattern in ("*.*js", "*.*ts", "*.[jt]sx") for path in head.rglob(pattern)
        )
        others = (
            one for one in paths if one not in self.head.inputs and not re.search(NOT_LIBRARY + "|^(dist|build)/", one)
        )
        return [
            (one, "")
            for one in others
            if (base / one).is_file() and (base / one).read_bytes() != (head / one).read_bytes()
        ]

    def spans(self, bundle: Bundle) -> list[list[int]]:
        data = [key for key in self.changed if key in bundle.units and not bundle.units[key]["is_callable"]]
        changed = {*self.changed, *(user for key in data for user in self.users.get(key, ()))}
        leading = {key for hops in self.reachers.values() for key in hops}
        # A module's wrapper holds other definitions, which have ranks of their own.
        holders = {unit["scopes"][-1] for unit in bundle.units.values() if unit["scopes"]}
        spans = {key: bundle.units[key]["span"] for key in sorted(leading & bundle.units.keys())}
        return [
            [start, end, CHANGED if key in changed else LEADING]
            for key, (start, end) in spans.items()
            if key not in bundle.members and not any(start <= one < end for one in holders)
        ]

    def public_names(self) -> dict[Key, str]:
        if self.public is None:
            with NodeSide("base", setup_for("base", self.package, {})) as side:
                [exported] = side.ask("exports", [None], seconds=10)
            if not isinstance(exported, dict):
                raise Missing("base", self.package, exported.text if isinstance(exported, Stop) else exported[1])
            places = [(name, place) for name, place in exported.items() if place is not None]
            self.public = {
                key: f"{self.package}:{name}"
                for name, place in reversed(places)
                for key in self.base.roots(name, place)
            }
        return self.public

    def edited_callables(self) -> list[Key]:
        kept = (key for key in self.changed if is_own(key) and key in self.base.units and key in self.head.units)
        return [key for key in kept if self.head.units[key]["statements"]] + self.unbundled

    def path(self, key: Key) -> str:
        return str(layout.site("head") / key[0])

    def new_statements(self, key: Key, opening: str = "") -> list[tuple[int, int]]:
        """The line of each, and where it starts in the bundle."""
        if key not in self.head.units or not is_own(key):
            return []
        old = (
            {text for text, *_ in self.base.units[key]["statements"]} if key in self.base.units else self.old_statements
        )
        return [
            (line, start)
            for text, line, start in self.head.units[key]["statements"]
            if text not in old and text.startswith(opening)
        ]

    def new_lines(self, keys: Iterable[Key], only_returns: bool = False) -> dict[str, list[int]]:
        lines = grouped(
            ((self.path(key), line) for key in keys for line, _ in self.new_statements(key, "return" * only_returns)),
            lambda one: one[0],
        )
        return {path: sorted({line for _, line in found}) for path, found in lines.items()}

    def constants(self, keys: Iterable[Key]) -> list[Any]:
        units = (bundle.units[key] for key in keys for bundle in (self.head, self.base) if key in bundle.units)
        return list(dict.fromkeys(one for unit in units for one in unit["constants"]))
