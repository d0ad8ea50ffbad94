"""pipfile_lock.py pins | move BEFORE AFTER REQUIREMENT...: prints the pins of Pipfile.lock, or moves some of them.

BEFORE and AFTER are lists of pins, resolved without and with the upgrade. Only what differs between them moves.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path
from typing import Any

LOCKFILE = Path("Pipfile.lock")


def canonical(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement)[0]).lower()


def pins_in(path: str) -> dict[str, str]:
    return {canonical(name): pin for name, pin in re.findall(r"(?m)^([\w.-]+)(==[^\s;]+)", Path(path).read_text())}


def move(categories: list[dict[str, Any]], before: dict[str, str], after: dict[str, str], asked: set[str]) -> set[str]:
    """Gives the names that the lockfile had."""
    known = set()
    for entries in categories:
        for written, entry in list(entries.items()):
            name = canonical(written)
            known.add(name)
            if name in before and name not in after:
                del entries[written]
            elif name in after and (name in asked or before.get(name) != after[name]):
                kept = {key: entry[key] for key in ("extras", "index", "markers") if key in entry}
                entries[written] = {**kept, "version": after[name]}
    return known


def main(action: str, *words: str) -> None:
    lock = json.loads(LOCKFILE.read_text(encoding="utf-8-sig"))
    categories = [entries for name, entries in lock.items() if name != "_meta"]
    if action == "pins":
        pins = {name: entry.get("version") for entries in reversed(categories) for name, entry in entries.items()}
        print("\n".join(name + pin for name, pin in pins.items() if pin))
        return
    before, after = pins_in(words[0]), pins_in(words[1])
    known = move(categories, before, after, set(map(canonical, words[2:])))
    lock.setdefault("default", {}).update({name: {"version": pin} for name, pin in after.items() if name not in known})
    LOCKFILE.write_text(json.dumps(lock, indent=4, sort_keys=True) + "\n")


main(*sys.argv[1:])
