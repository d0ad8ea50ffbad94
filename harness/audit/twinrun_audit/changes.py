"""The definitions that differ between the sides, and those that use them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Iterable, Mapping, Tuple

# A module, and a name in it: `function`, `CONSTANT`, `Class`, `Class.method`, or `` for its loose statements.
Key = Tuple[str, str]


class Changes(ABC):
    def __init__(self, changed: list[Key], users: Mapping[Key, set[Key]], members: Mapping[Key, list[Key]]) -> None:
        self.changed, self.users, self.members = changed, users, members
        #: For each changed definition, those that reach it, each with the number of hops.
        self.reachers = {key: self.reaching(key) for key in changed}

    @abstractmethod
    def public_names(self) -> dict[Key, str]:
        """For each definition that users can import, the target that names it."""

    @abstractmethod
    def edited_callables(self) -> list[Key]:
        """Those for which a clean result elsewhere must not stand."""

    @abstractmethod
    def new_lines(self, keys: Iterable[Key], only_returns: bool = False) -> dict[str, list[int]]:
        """By file, the lines of head's statements that base does not have."""

    @abstractmethod
    def constants(self, keys: Iterable[Key]) -> list[Any]:
        """Those in changed code, on either side: behaviour is likely to turn on them."""

    def edited_or_added(self) -> list[Key]:
        """With the new functions that the edited ones use."""
        edited = self.edited_callables()
        users = (key for key in self.changed if key not in edited and not self.users.get(key, set()).isdisjoint(edited))
        return edited + [key for key in users if any(self.new_lines([key]).values())]

    def reaching(self, changed: Key) -> dict[Key, int]:
        hops, queue = {changed: 0}, [changed]
        for key in queue:
            for user in sorted(self.users.get(key, set()) - hops.keys()):
                # A method is reached through its class, which is therefore as near.
                hops[user] = hops[key] + (key not in self.members.get(user, ()))
                queue.append(user)
        return hops

    def targets(self) -> tuple[list[str], list[str], list[str]]:
        """Public callables: one of the nearest to each change, those as near, and the further ones in order."""
        public = self.public_names()
        nearest: dict[str, None] = {}
        others: list[tuple[int, str]] = []
        for reachers in self.reachers.values():
            found = sorted((hops, public[key]) for key, hops in reachers.items() if key in public)
            if found and not any(name in nearest for hops, name in found if hops == found[0][0]):
                nearest[found[0][1]] = None
            others += [(hops - found[0][0], name) for hops, name in found]
        rest = [name for name in dict.fromkeys(name for _, name in sorted(others)) if name not in nearest]
        as_near = [name for name in rest if (0, name) in others]
        return list(nearest), as_near, [name for name in rest if name not in as_near]
