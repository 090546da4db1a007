"""Which steps are done, judged by their records and their outputs' bytes, never by file times."""

from collections.abc import Iterable
from functools import cache

from werflow.engine.digests import FileCache
from werflow.engine.layout import CACHE
from werflow.engine.records import Record
from werflow.engine.step import Result, Step, in_order

OUTPUT_DIGESTS = CACHE / "outputs.json"


class Staleness:
    """Tells whether steps are done. It reads a step's files only when first asked about it."""

    def __init__(self) -> None:
        self._digests = FileCache(OUTPUT_DIGESTS)
        self.record = cache(self._record)
        self.done = cache(self._done)

    def _record(self, step: Step) -> Record | None:
        record = Record.read(step.record)
        return record if record and record.key == step.key else None

    def _done(self, step: Step) -> bool:
        record = self.record(step)
        if not record or not all(o.intact(self._digests.digest) for o in record.outputs.values()):
            return False
        # A summary is Snakemake's only way to the results behind it.
        return all(self.done(maker) for maker in step.makers if isinstance(maker, Result))

    def wildcards(self, step: Step) -> dict[str, str]:
        """A step's wildcards. One that is done keeps its own, whatever its set is called now."""
        if record := self.record(step):
            return record.wildcards
        key = {} if isinstance(step, Result) else {"key": step.key}
        return {name: str(value) for name, value in step.at.items()} | key

    def pending(self, wanted: Iterable[Step]) -> list[Step]:
        """What must run for these steps to be done, inputs first."""
        return in_order(wanted, lambda step: not self.done(step))

    def save(self) -> None:
        self._digests.save()


def with_followers(chosen: set[Step], steps: Iterable[Step]) -> set[Step]:
    """`chosen`, and those of `steps`, which has inputs first, that come after them."""
    reached = set(chosen)
    for step in steps if chosen else ():
        bulked = (file.maker for bulk in step.bulks for file in bulk.files)
        if not reached.isdisjoint(step.makers) or not reached.isdisjoint(bulked):
            reached.add(step)
    return reached
