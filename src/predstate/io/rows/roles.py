"""Which column plays which part."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from predstate.io.tables.table import Origin, name_key
from predstate.options.log import LogOptions

# The names under which each single column is found without an option, in order of preference.
_SINGLE = {
    "episode": ("episode", "episode_id"),
    "step": ("step", "timestep", "timestamp", "datetime", "date"),
    "action": ("action",),
    "reward": ("reward",),
    "terminated": ("terminated",),
    "probability": ("probability",),
    "allowed": ("allowed", "allowed_actions"),
}
_GROUPS = ("observation_before", "next_observation", "observation", "context")


@dataclass(frozen=True)
class Roles:
    """Columns as the table spells them."""

    single: dict[str, str]  # by role
    observations: dict[str, str]  # by the name that the schema gives each
    before: tuple[str, ...]  # none, or one for each observation
    contexts: dict[str, str]
    unused: tuple[str, ...]
    kinds: dict[str, str]  # labels, readings or flags, where an option says


def wanted_keys(options: LogOptions) -> set[str]:
    """What marks a row as the header."""
    given = [getattr(options, role) for role in _SINGLE if getattr(options, role)]
    given += [*options.observation, *options.observation_before, *options.context]
    return {name_key(name) for name in [*_SINGLE, *_GROUPS, *given]}


class _Header:
    """Hands out the table's columns."""

    def __init__(self, columns: Sequence[str], origin: Origin) -> None:
        self.columns, self.origin = list(columns), origin
        self.free = list(columns)

    def missing(self, name: str, role: str) -> Exception:
        listed = ", ".join(repr(column) for column in self.columns[:30])
        option = "--" + role.replace("_", "-")
        close = difflib.get_close_matches(name, self.free, 1, 0.4)
        return self.origin.error(
            f"it has no column {name!r}. Its columns are {listed}: name one with {option}"
            + (f", such as {close[0]!r}" if close else "")
        )

    def find(self, name: str, among: list[str]) -> str | None:
        found = [column for column in among if column.strip() == name]
        found = found or [column for column in among if name_key(column) == name_key(name)]
        if len(found) > 1:
            raise self.origin.error(f"several columns are called {name!r}. Rename all but one")
        return found[0] if found else None

    def group(self, name: str, among: list[str], marks: str = ".") -> dict[str, str]:
        """The column of this name, or else those called `name.part`, by their parts."""
        if column := self.find(name, among):
            return {name: column}
        words = r"[\s_-]*".join(map(re.escape, re.split(r"[\s_-]+", name)))
        found = (re.fullmatch(rf"(?i){words}[{marks}](.+)", column) for column in among)
        return {match[1]: match[0] for match in found if match}

    def take(self, found: dict[str, str]) -> dict[str, str]:
        self.free = [column for column in self.free if column not in found.values()]
        return found

    def given(self, names: Sequence[str], role: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for name in names:
            if not (group := self.group(name, self.columns)):
                raise self.missing(name, role)
            found |= group
        return self.take(found)


def find_roles(columns: Sequence[str], origin: Origin, options: LogOptions) -> Roles:
    """Options claim their columns first; the standard names are sought among the rest."""
    header = _Header(columns, origin)
    single: dict[str, str] = {}
    for role in _SINGLE:
        if (name := getattr(options, role)) is not None:
            if column := header.find(name, header.columns):
                single |= header.take({role: column})
            elif name != "none":
                raise header.missing(name, role)
    groups = {role: header.given(getattr(options, role, ()), role) for role in _GROUPS}
    for role, names in _SINGLE.items():
        found = filter(None, (header.find(name, header.free) for name in names))
        if getattr(options, role) is None and (column := next(found, None)):
            single |= header.take({role: column})
    if not options.observation:  # else the standard names describe some other observation
        for role in _GROUPS[:3]:
            groups[role] = groups[role] or header.take(header.group(role, header.free, "._ "))
    elif name_key("".join(options.observation)) == "observation" and not groups[_GROUPS[0]]:
        groups[_GROUPS[0]] = header.take(header.group(_GROUPS[0], header.free))
    if not groups["context"] and not header.find("context", header.free):
        groups["context"] = header.take(header.group("context", header.free))

    before, following, observations, contexts = groups.values()
    if following and len(following) == len(observations) and not before:
        before = observations
        observations = dict(zip(before, following.values(), strict=True))
        origin.notes.append("next_observation was read as what followed each action.")
    elif following:
        header.free += following.values()
    if not observations:
        raise header.missing("observation", "observation")
    if before.keys() == observations.keys():
        before = {name: before[name] for name in observations}
    if len(before) not in (0, len(observations)):
        raise origin.error("give one --observation-before for each --observation, or none")
    kinds = {
        column: kind
        for kind in ("labels", "readings", "flags")
        for column in _Header(columns, origin).given(getattr(options, kind), kind).values()
    }
    return Roles(single, observations, tuple(before.values()), contexts, tuple(header.free), kinds)
