"""The file that tells a job all that it needs, so that it never reads the config or the corpus."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Self

from pydantic import BaseModel, JsonValue

from werflow.common.files import write_text
from werflow.engine import code
from werflow.engine.inputs import Bulk, File, Input, Manifest, write_manifest
from werflow.engine.records import Record
from werflow.engine.resources import Needs
from werflow.engine.step import Step, describe


def task_file(log: str) -> Path:
    """A job's command names its log alone, so its task lies beside that."""
    return Path(log).with_suffix(".task")


class Task(BaseModel):
    """All that a job needs: its step's class and fields, its outputs, and its record so far."""

    kind: tuple[str, str]
    """The step's module and class."""
    fields: JsonValue
    label: str
    outputs: dict[str, str]
    record: Record
    """The job's record, as far as it is known before the job runs."""
    record_file: str
    gpus: int = 0
    """How many it uses where there are any."""
    programs: list[str] = []
    spent: list[str] = []
    """Files to delete once the job is done."""
    before: list[str] = []
    """The logs of the jobs that are chained before this one."""
    declared: list[str] = []
    needs: Needs | None = None
    """This, and the inputs that were declared, are for the Snakemake on a cluster's node."""

    @classmethod
    def read(cls, log: str) -> Self:
        return cls.model_validate_json(task_file(log).read_bytes())

    def write(self, log: str) -> None:
        write_text(task_file(log), self.model_dump_json())

    def step(self) -> Step:
        module, name = self.kind
        return getattr(import_module(module), name).model_validate(self.fields)


class Sender:
    """Turns steps into tasks, and writes each manifest that they name once."""

    def __init__(self, outputs: Callable[[Step], Mapping[str, str]]) -> None:
        self._outputs = outputs
        self._written: set[str] = set()

    def task(self, step: Step, label: str, wildcards: dict[str, str]) -> Task:
        kind = type(step)
        self._send(code.of_step(kind))  # for `werflow why`
        return Task(
            kind=(kind.__module__, kind.__name__),
            fields=describe(step, self._send),
            label=label,
            outputs=dict(self._outputs(step)),
            record_file=step.record,
            gpus=step.gpus(True),
            record=Record(
                rule=step.rule,
                key=step.key,
                wildcards=wildcards,
                made_from=step.made_from(),
                torch=code.loads_torch(kind),
                programs=step.starts_programs,
            ),
        )

    def _send(self, source: Input) -> JsonValue:
        if isinstance(source, File):
            if not source.maker:
                return {"location": source.location, "stamp": source.stamp}
            location = self._outputs(source.maker)[source.output]
            return {"location": location, "output": source.output, "record": source.maker.record}
        if source.digest not in self._written:
            self._written.add(source.digest)
            write_manifest(source.digest, self._saved(source))
        return source.digest

    def _saved(self, source: Input) -> dict[str, object]:
        if isinstance(source, Bulk):
            return {"content": list(map(self._send, source.files))}
        assert isinstance(source, Manifest)
        return {"content": source.read(), "parts": source.parts(), "stamps": source.stamps()}
