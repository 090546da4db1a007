"""`datasets:`, `use:` and the streams, from `[data_use]` and the `[dataset]` sections."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TypeVar

from werflow.common.errors import suggest
from werflow.config.data import Dataset
from werflow.config.merge import Tree
from werflow.tools.cfg.options import CfgSection
from werflow.tools.cfg.reading import Cfg

NO_LABELS = "none"
AS_STORED = {"type": "kaldi", "cmvn": "none", "deltas": 0}  # `fea_opts` does the rest
_UNITS = {"pdf": r"(\S*/)?ali-to-pdf", "phone": r"(\S*/)?ali-to-phones\s+--per[-_]frame(=true)?"}

Value = TypeVar("Value")


@dataclass
class _Set:
    section: CfgSection
    fea: dict[str, CfgSection]
    lab: dict[str, CfgSection]

    def stream(self, key: str, name: str) -> CfgSection:
        streams = self.fea if key == "fea" else self.lab
        if name not in streams:
            raise self.section.error(key, f"the model needs {name!r}.{suggest(name, streams)}")
        return streams[name]

    @property
    def first_label(self) -> CfgSection:
        """Where pytorch-kaldi finds the transcripts and the graph."""
        return next(iter(self.lab.values()))


def _context(stream: CfgSection) -> list[int]:
    for key in ("cw_left", "cw_right"):
        if not re.fullmatch(r"[0-9]{1,6}", stream.text(key)):
            raise stream.error(key, f"expected a number of frames, not {stream.text(key)!r}.")
    return [int(stream.text("cw_left")), int(stream.text("cw_right"))]


def _unit(stream: CfgSection) -> str:
    for unit, command in _UNITS.items():
        if re.fullmatch(command, stream.text("lab_opts")):
            return unit
    raise stream.error("lab_opts", "expected `ali-to-pdf` or `ali-to-phones --per-frame=true`.")


def _agreed(streams: Iterable[CfgSection], read: Callable[[CfgSection], Value], key: str) -> Value:
    first, *others = streams
    for other in others:
        if read(other) != read(first):
            raise other.error(key, f"this differs from {first.at(key)}. Make every set alike.")
    return read(first)


def _archive(stream: CfgSection) -> Tree:
    stream.lines("fea_opts")  # it may be empty, but a misspelt one must not pass for that
    pipe = stream.text("fea_opts", "").removesuffix("|").strip()
    return {"scp": stream.text("fea_lst")} | ({"pipe": pipe} if pipe else {})


class Data:
    """A cfg's datasets and their roles."""

    def __init__(self, cfg: Cfg) -> None:
        sections, self._use = cfg.named("dataset", "data_name"), cfg["data_use"]
        self._train = self._names("train_with", sections)
        self._dev = self._names("valid_with", sections)
        forward = self._names("forward_with", sections)
        self._test = [name for name in forward if name not in self._train + self._dev]
        self._sets = {}
        for name, section in sections.items():
            if name in self._train + self._dev + self._test:
                self._sets[name] = _Set(section, section.streams("fea"), section.streams("lab"))
            else:
                section.leave_out("[data_use] does not name it.")
        self._labelled = [self._sets[name] for name in self._train + self._dev]
        self._note_roles(forward)

    def _names(self, key: str, known: Collection[str]) -> list[str]:
        names = self._use.items(key)
        for index, name in enumerate(names):
            if name not in known:
                raise self._use.error(key, f"no data_name is {name!r}.{suggest(name, known)}")
            if name in names[:index]:
                raise self._use.error(key, f"{name} is listed twice. Keep one.")
        return names

    def _note_roles(self, forward: list[str]) -> None:
        if len(self._train) > 1:
            self._use.note("train_with", "the sets are shuffled together, not taken in turn.")
        for name in forward:
            if name in self._dev:
                self._use.note("forward_with", f"{name} also chooses the epoch and the LM weight.")
            elif name in self._train:
                self._use.note("forward_with", f"{name} is trained on, so it is not forwarded.")
            elif NO_LABELS in self._sets[name].lab:
                self._sets[name].first_label.note(
                    "lab_name",
                    "pytorch-kaldi's saved model cannot be loaded, so one is trained first. To "
                    "decode without the training data, use `werflow transcribe`.",
                )

    @property
    def feature_names(self) -> list[str]:
        return list(self._labelled[0].fea)

    @property
    def label_names(self) -> list[str]:
        return list(self._labelled[0].lab)

    def context(self, name: str) -> list[int]:
        return _agreed((s.stream("fea", name) for s in self._sets.values()), _context, "cw_left")

    def unit(self, name: str) -> str:
        return _agreed((s.stream("lab", name) for s in self._labelled), _unit, "lab_opts")

    def _dataset(self, name: str, features: list[str], labels: list[str]) -> Tree:
        this = self._sets[name]
        folder = this.first_label.text("lab_data_folder")
        values = this.section.translate(Dataset, {"chunks": "n_chunks"}, dir=folder)
        if name not in self._test:
            folders = {label: this.stream("lab", label).text("lab_folder") for label in labels}
            distinct = set(folders.values())
            values["alignments"] = distinct.pop() if len(distinct) == 1 else folders
        return values | {"archives": {s: _archive(this.stream("fea", s)) for s in features}}

    def _close(self, features: list[str], labels: list[str]) -> None:
        """Account for what the cfg's form demands of every stream, and this experiment lacks."""
        for this in self._sets.values():
            for name, stream in this.fea.items():
                stream.accept(*([] if name in features else stream.values))
            for stream in this.lab.values():
                stream.accept("lab_folder", "lab_opts", "lab_data_folder", "lab_graph")
                if stream.text("lab_count_file", "auto").lower() not in ("auto", "none"):
                    stream.note("lab_count_file", "priors come from normalize_with_counts_from.")
        first = self._labelled[0]
        for key, given, used in (("fea", first.fea, features), ("lab", first.lab, labels)):
            if unused := [name for name in given if name not in used]:
                first.section.note(
                    key, f"left out, as the model does not read {', '.join(unused)}."
                )

    def values(self, features: list[str], labels: list[str], decodes: bool) -> Tree:
        datasets = {name: self._dataset(name, features, labels) for name in self._sets}
        use = {"train": self._train, "dev": self._dev, "test": self._test}
        values: Tree = {"datasets": datasets}
        if roles := {role: names for role, names in use.items() if names != [role]}:
            values["use"] = roles
        decoded = self._dev + self._test if decodes else []
        graphs = {name: self._sets[name].first_label.text("lab_graph") for name in decoded}
        for name, graph in graphs.items():
            if values.setdefault("graph", graph) != graph:
                datasets[name]["graph"] = graph
        self._close(features, labels)
        return values | {"streams": {name: dict(AS_STORED) for name in features}}
