"""Why steps must run: what differs from the nearest thing that this folder has made."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from glob import glob
from typing import Any

from werflow.common.errors import counted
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
    """The reasons why a step must run."""

    changes: list[str] = field(default_factory=list)
    counted: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Entries that were changed, added or removed, by their unit."""
    makers: list[Step] = field(default_factory=list)
    """The steps behind the inputs that differ from last time."""

    def __len__(self) -> int:
        return len(self.changes) + len(self.counted) + len({maker.rule for maker in self.makers})

    def add(self, other: "Causes") -> None:
        self.changes += other.changes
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


def _compare_input(name: str, new: Input, old: Any, causes: Causes) -> None:
    if isinstance(new, Bulk):
        causes.makers += [file.maker for file in new.files[:1] if file.maker]
    elif isinstance(new, File) and new.maker:
        causes.makers.append(new.maker)
    elif isinstance(new, File):
        causes.changes.append(new.location)
    elif isinstance(new, Manifest):
        changed = _changed_parts(new, old) if isinstance(old, str) else set()
        if new.unit and changed:
            causes.counted[new.unit] |= changed
        else:
            causes.changes += sorted(changed) or [new.unit or name]


def _shown(value: object) -> str:
    return (
        f"{value:g}" if isinstance(value, float) else "none" if value is None else f"{value!s:.60}"
    )


def _compare(name: str, new: Any, old: Any, causes: Causes) -> None:
    """Add to `causes` how a step's field `new` differs from `old`, which a record has of it."""
    plain = describe(new, lambda source: source.digest)
    if isinstance(new, Input) and plain != old:
        _compare_input(name, new, old, causes)
    elif isinstance(plain, dict) and isinstance(old, dict):
        inner = dict(new) if isinstance(new, Value | dict) else plain
        for key in dict.fromkeys([*inner, *old]):
            _compare(f"{name}.{key}", inner.get(key), old.get(key), causes)
        if plain == old and list(plain) != list(old):
            causes.changes.append(f"the order of {name}")
    elif isinstance(new, list) and isinstance(old, list) and plain != describe(new, lambda _: None):
        for index, item in enumerate(new):  # a list that holds inputs
            _compare(name, item, old[index] if index < len(old) else None, causes)
        if len(new) != len(old):
            causes.changes.append(f"{name}: {len(old)} → {len(new)} entries")
    elif plain != old:
        holds_inputs = plain != describe(new, lambda _: None) or isinstance(old, dict)
        causes.changes.append(name if holds_inputs else f"{name}: {_shown(old)} → {_shown(plain)}")


def _against(step: Step, record: Record) -> Causes:
    causes, kind = Causes(), type(step)
    for name, value in [
        *((n, getattr(step, n)) for n in keyed_fields(kind)),
        ("code", code.of_step(kind)),
    ]:
        _compare(name, value, record.made_from.get(name), causes)
    return causes


def _place(wildcards: Mapping[str, object]) -> frozenset[tuple[str, str]]:
    return frozenset((name, str(value)) for name, value in wildcards.items() if name != "key")


@cache
def _earlier(rule: str) -> dict[frozenset[tuple[str, str]], list[Record]]:
    """A rule's records by their wildcards, the latest first."""
    records = filter(None, map(Record.read, glob(f"{RECORDS}/{rule}/*.json")))
    by_place = defaultdict(list)
    for record in sorted(records, key=lambda record: -record.started):
        by_place[_place(record.wildcards)].append(record)
    return by_place


def _causes(step: Step, staleness: Staleness) -> Causes:
    if record := staleness.record(step):
        lost = [o.path for o in record.outputs.values() if not o.intact(digest_file)]
        if not lost:
            return Causes(makers=[maker for maker in step.makers if not staleness.done(maker)])
        return Causes(["its files were deleted or altered"])
    earlier = _earlier(step.rule).get(_place(step.at), [])
    return min((_against(step, old) for old in earlier), key=len, default=Causes([NEW]))


def explain(pending: Sequence[Step], staleness: Staleness) -> Iterator[str]:
    """A line for each rule that must run, with its number of jobs and the reasons."""
    _earlier.cache_clear()
    counts, causes = Counter(step.rule for step in pending), defaultdict[str, Causes](Causes)
    for step in pending:
        causes[step.rule].add(_causes(step, staleness))
    for rule, reasons in causes.items():
        phrases = [
            f"{len(entries)} {unit if len(entries) > 1 else unit.replace('s ', ' ', 1)}"
            for unit, entries in reasons.counted.items()
        ]
        phrases += dict.fromkeys(reasons.changes)
        phrases[SHOWN:] = [f"and {len(phrases) - SHOWN} more"] if phrases[SHOWN:] else []
        for phrase, is_done in (("follows", False), ("takes an earlier run's", True)):
            makers = (
                m.rule for m in reasons.makers if staleness.done(m) == is_done and m.rule != rule
            )
            if rules := ", ".join(dict.fromkeys(makers)):
                phrases.append(f"{phrase} {rules}")
        yield f"{rule} ({counted(counts[rule], 'job')}): {'; '.join(phrases)}"
