"""Why steps must run: what differs from the nearest thing that this folder has made."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from glob import glob
from typing import Any

from werflow.engine import code
from werflow.engine.digests import digest_file
from werflow.engine.inputs import Bulk, File, Input, Manifest, read_manifest
from werflow.engine.layout import RECORDS
from werflow.engine.records import Record
from werflow.engine.staleness import Staleness
from werflow.engine.step import Step, Value, describe, keyed_fields

SHOWN = 6  # causes for one rule
NEW = "not run before"


@dataclass
class Causes:
    own: list[str] = field(default_factory=list)
    counted: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Entries that were changed, added or removed, by their unit."""
    makers: list[Step] = field(default_factory=list)
    """Of the inputs that are not those of last time."""

    def __len__(self) -> int:
        return len(self.own) + len(self.counted) + len({maker.rule for maker in self.makers})

    def add(self, other: "Causes") -> None:
        self.own += other.own
        self.makers += other.makers
        for unit, entries in other.counted.items():
            self.counted[unit] |= entries


@cache
def _old_parts(digest: str) -> Mapping[str, str] | None:
    with suppress(OSError, ValueError):
        return read_manifest(digest)["parts"]
    return None


@cache
def _changed_parts(manifest: Manifest[Any], digest: str) -> set[str]:
    old, new = _old_parts(digest), manifest.parts()
    return (
        set() if old is None else {n for n in old.keys() | new.keys() if old.get(n) != new.get(n)}
    )


def _compare_input(name: str, new: Input, old: Any, found: Causes) -> None:
    if isinstance(new, Bulk):
        found.makers += [file.maker for file in new.files[:1] if file.maker]
    elif isinstance(new, File) and new.maker:
        found.makers.append(new.maker)
    elif isinstance(new, File):
        found.own.append(new.location)
    elif isinstance(new, Manifest):
        changed = _changed_parts(new, old) if isinstance(old, str) else set()
        if new.unit and changed:
            found.counted[new.unit] |= changed
        else:
            found.own += sorted(changed) or [new.unit or name]


def _shown(value: object) -> str:
    return (
        f"{value:g}" if isinstance(value, float) else "none" if value is None else f"{value!s:.60}"
    )


def _compare(name: str, new: Any, old: Any, found: Causes) -> None:
    """`new` is a step's field, and `old` is what a record has of it."""
    plain = describe(new, lambda each: each.digest)
    if isinstance(new, Input) and plain != old:
        _compare_input(name, new, old, found)
    elif isinstance(plain, dict) and isinstance(old, dict):
        inner = dict(new) if isinstance(new, Value | dict) else plain
        for key in dict.fromkeys([*inner, *old]):
            _compare(f"{name}.{key}", inner.get(key), old.get(key), found)
        if plain == old and list(plain) != list(old):
            found.own.append(f"the order of {name}")
    elif isinstance(new, list) and isinstance(old, list) and plain != describe(new, lambda _: None):
        for index, each in enumerate(new):  # a list that holds inputs
            _compare(name, each, old[index] if index < len(old) else None, found)
        if len(new) != len(old):
            found.own.append(f"{name}: {len(old)} → {len(new)} entries")
    elif plain != old:
        holds_inputs = plain != describe(new, lambda _: None) or isinstance(old, dict)
        found.own.append(name if holds_inputs else f"{name}: {_shown(old)} → {_shown(plain)}")


def _against(step: Step, record: Record) -> Causes:
    found, kind = Causes(), type(step)
    for name, value in [
        *((n, getattr(step, n)) for n in keyed_fields(kind)),
        ("code", code.of_step(kind)),
    ]:
        _compare(name, value, record.made_from.get(name), found)
    return found


def _place(wildcards: Mapping[str, object]) -> frozenset[tuple[str, str]]:
    return frozenset((name, str(value)) for name, value in wildcards.items() if name != "key")


@cache
def _earlier(rule: str) -> dict[frozenset[tuple[str, str]], list[Record]]:
    """A rule's records by their wildcards, the latest first."""
    records = filter(None, map(Record.read, glob(f"{RECORDS}/{rule}/*.json")))
    found = defaultdict(list)
    for record in sorted(records, key=lambda record: -record.started):
        found[_place(record.wildcards)].append(record)
    return found


def _causes(step: Step, staleness: Staleness) -> Causes:
    if record := staleness.record(step):
        lost = [o.path for o in record.outputs.values() if not o.intact(digest_file)]
        if not lost:
            return Causes(makers=[maker for maker in step.makers if not staleness.done(maker)])
        return Causes(["its files were deleted or altered"])
    earlier = _earlier(step.rule).get(_place(step.at), [])
    return min((_against(step, each) for each in earlier), key=len, default=Causes([NEW]))


def explain(pending: Sequence[Step], staleness: Staleness) -> Iterator[str]:
    """A line for each rule."""
    _earlier.cache_clear()
    counts, causes = Counter(step.rule for step in pending), defaultdict[str, Causes](Causes)
    for step in pending:
        causes[step.rule].add(_causes(step, staleness))
    for rule, found in causes.items():
        said = [
            f"{len(entries)} {unit if len(entries) > 1 else unit.replace('s ', ' ', 1)}"
            for unit, entries in found.counted.items()
        ]
        said += dict.fromkeys(found.own)
        said[SHOWN:] = [f"and {len(said) - SHOWN} more"] if said[SHOWN:] else []
        for phrase, is_done in (("follows", False), ("takes an earlier run's", True)):
            makers = (
                m.rule for m in found.makers if staleness.done(m) == is_done and m.rule != rule
            )
            if rules := ", ".join(dict.fromkeys(makers)):
                said.append(f"{phrase} {rules}")
        yield f"{rule} ({counts[rule]} job{'s' * (counts[rule] > 1)}): {'; '.join(said)}"
