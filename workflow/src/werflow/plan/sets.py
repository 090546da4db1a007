"""One experiment's view of its datasets: their utterances, chunks and feature jobs."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from werflow.config.data import MAIN_STREAM, Features
from werflow.config.experiment import Experiment
from werflow.corpus import chunks
from werflow.corpus.datasets import has_only_features
from werflow.corpus.sources import Source, digest_command, named_files
from werflow.corpus.utterance import Utterance
from werflow.engine.digests import digest_lines
from werflow.plan.jobs import Given, Job, Jobs, Output
from werflow.plan.survey import Survey

GMM_STREAM = "gmm.features"
VARIANT = "@"  # in a path, between a name and what was done to it: no name of the user's has one
HIGHEST_DEFAULT_RATE = 16000


@dataclass(frozen=True)
class Chunk:
    set: str
    number: int
    utterances: Sequence[Utterance]
    cut: tuple[Any, ...]
    """What decided the members, as a key for work that experiments share."""
    speed: float = 1
    volume: float = 0

    @property
    def perturbed(self) -> bool:
        return self.speed != 1 or self.volume > 0

    @property
    def copy(self) -> str:
        """The name of the set, or of this perturbed copy of it."""
        return f"{self.set}{VARIANT}speed{self.speed}" if self.perturbed else self.set

    @property
    def wildcards(self) -> dict[str, str | int]:
        return {"set": self.copy, "chunk": self.number}


class Sets:
    def __init__(self, name: str, config: Experiment, survey: Survey, jobs: Jobs) -> None:
        self.name, self.config, self.survey, self.jobs = name, config, survey, jobs
        self._frames: dict[str, int] = {}

    def add(
        self,
        rule: str,
        wildcards: dict[str, Any],
        *args: Any,
        frames: int | None = None,
        **more: Any,
    ) -> Job:
        """`frames` defaults to the size of the set or chunk that the wildcards name."""
        job = self.jobs.add(rule, {"owner": self.name} | wildcards, *args, **more)
        if frames is None and (name := wildcards.get("set")):
            name = name.partition(VARIANT)[0]
            frames = self.frames(name) // (self._count(name) if "chunk" in wildcards else 1)
        job.frames = frames or 0
        return job

    def location(self, name: str) -> str:
        return self.config.datasets[name].dir

    @cached_property
    def streams(self) -> dict[str, Features]:
        """The streams that are made from the data, the GMMs' first, each with a definite type."""
        config = self.config
        streams = {} if config.from_kaldi else {GMM_STREAM: config.gmm.features}
        streams |= {n: each for n, each in config.feature_streams.items() if each.type != "fmllr"}
        first = config.datasets[config.use.train[0]]
        stored = config.from_kaldi or has_only_features(first.dir)
        return {
            name: stream.model_copy(
                update={"type": "kaldi" if stored or name in first.archives else "mfcc"}
            )
            if stream.type == "auto"
            else stream
            for name, stream in streams.items()
        }

    @cached_property
    def uses_audio(self) -> bool:
        return any(stream.type != "kaldi" for stream in self.streams.values())

    def utterances(self, name: str) -> list[Utterance]:
        return self.survey.dataset(self.location(name), self.uses_audio)

    def source(self, name: str, stream: str) -> Source:
        if self.streams[stream].type != "kaldi":
            return self.survey.audio(self.location(name))
        archive = self.config.datasets[name].archives.get(stream)
        scp = Path(archive.scp) if archive else Path(self.location(name), "feats.scp")
        keys = (utterance.id for utterance in self.utterances(name))
        return self.survey.matrices(scp.expanduser(), keys, self.location(name))

    def pipe(self, name: str, stream: str) -> str | None:
        archive = self.config.datasets[name].archives.get(stream)
        return archive.pipe if archive else None

    def given_cmvn(self, name: str, stream: str) -> Source | None:
        """The speakers' statistics in `cmvn.scp`, which go with `feats.scp` alone."""
        settings, scp = self.streams[stream], Path(self.location(name), "cmvn.scp").expanduser()
        own = stream in self.config.datasets[name].archives
        if settings.type != "kaldi" or settings.cmvn != "speaker" or own or not scp.exists():
            return None
        speakers = (utterance.speaker for utterance in self.utterances(name))
        return self.survey.matrices(scp, speakers, self.location(name))

    def frames(self, *names: str) -> int:
        for name in set(names).difference(self._frames):
            items = self.source(name, next(iter(self.streams))).items
            self._frames[name] = self.survey.once(
                ("frames", id(items)), partial(sum, (item.frames for item in items.values()))
            )
        return sum(map(self._frames.__getitem__, names))

    def sample_rate(self, stream: str) -> int:
        rates = sum(
            (self.source(name, stream).rates for name in self.config.use.train), Counter[int]()
        )
        commonest = min(rates, key=lambda rate: (-rates[rate], rate))
        return self.streams[stream].sample_rate or min(commonest, HIGHEST_DEFAULT_RATE)

    def feature_settings(self, stream: str) -> dict[str, Any]:
        if stream in self.config.adapted_streams:
            return {"type": "fmllr", "deltas": 0, "from": self.feature_settings(GMM_STREAM)}
        features = self.streams[stream]
        if features.type == "kaldi":
            return features.model_dump(include={"type", "cmvn", "norm_vars", "deltas"})
        resolved = {"sample_rate": self.sample_rate(stream), "mel_bins": features.bins}
        return features.model_dump() | resolved

    def _groups(self, name: str) -> dict[str, str]:
        key = ("groups", self.location(name), self.uses_audio)
        return self.survey.once(key, lambda: chunks.speaker_groups(self.utterances(name)))

    def _needs_groups(self, name: str, stream: str) -> bool:
        return self.streams[stream].cmvn == "speaker" and not self.given_cmvn(name, stream)

    def _count(self, name: str) -> int:
        count = self.config.datasets[name].chunks
        # A training set's `chunks` is about the network; the GMMs should not be redone for it.
        if not count or (name in self.config.use.train and not self.config.from_kaldi):
            return chunks.stored_chunks(self.frames(name))
        return count

    def chunks(self, name: str) -> list[Chunk]:
        count = self._count(name)
        grouped = any(self._needs_groups(name, stream) for stream in self.streams)
        grouped |= self.config.last_stage == "sat"
        cut = (self.location(name), self.uses_audio, count, grouped)
        members = self.survey.once(
            cut,
            lambda: chunks.cut(
                self.utterances(name), count, self._groups(name) if grouped else None
            ),
        )
        return [Chunk(name, number, utterances, cut) for number, utterances in members.items()]

    def copies(self, name: str) -> list[Chunk]:
        """A training set's chunks as the network trains on them."""
        perturb, plain = self.config.perturb, self.chunks(name)
        speeds = sorted(set(map(float, perturb.speeds)))
        return [replace(c, speed=speed, volume=perturb.volume) for speed in speeds for c in plain]

    def speakers(self, chunk: Chunk) -> Given:
        """Who each utterance is adapted with."""
        groups = self._groups(chunk.set)
        return self.shared(
            chunk, ("speakers",), lambda: Given.of({u.id: groups[u.id] for u in chunk.utterances})
        )

    def shared(self, chunk: Chunk, key: tuple[Any, ...], work: Callable[[], Given]) -> Given:
        return self.survey.once((chunk.cut, chunk.number, *key), work)

    def _items(self, chunk: Chunk, stream: str) -> Given:
        """Per utterance: id, normalisation group, source, span, and place for messages."""
        items, members = self.source(chunk.set, stream).items, chunk.utterances
        audio = self.streams[stream].type != "kaldi"
        if self._needs_groups(chunk.set, stream):
            groups = self._groups(chunk.set)
        else:
            by_speaker = self.streams[stream].cmvn == "speaker"
            groups = {u.id: u.speaker if by_speaker else u.id for u in members}
        return Given(
            digest_lines(f"{u.id} {groups[u.id]} {items[u.id].digest}" for u in members),
            lambda: [
                [
                    u.id,
                    groups[u.id],
                    items[u.id].source,
                    u.span if audio else None,
                    items[u.id].place,
                ]
                for u in members
            ],
            lambda: self.survey.stamps(path for u in members for path in items[u.id].files),
        )

    def _cmvn(self, chunk: Chunk, stream: str) -> Given | None:
        if not (source := self.given_cmvn(chunk.set, stream)):
            return None
        used = {u.speaker: source.items[u.speaker] for u in chunk.utterances}
        return Given(
            digest_lines(f"{speaker} {item.digest}" for speaker, item in used.items()),
            lambda: {speaker: item.source for speaker, item in used.items()},
            lambda: self.survey.stamps(item.files[0] for item in used.values()),
        )

    def _pipe(self, name: str, stream: str) -> Given | None:
        if not (pipe := self.pipe(name, stream)):
            return None
        files = self.survey.once(("pipe", pipe), lambda: named_files(pipe))
        digest = digest_command(pipe, files, self.survey.facts)
        return Given(digest, lambda: pipe, lambda: self.survey.stamps(files))

    def features(self, chunk: Chunk, stream: str) -> Output:
        same = self.streams[stream] == self.streams.get(MAIN_STREAM)
        if stream == GMM_STREAM and same and not self.config.datasets[chunk.set].archives:
            stream = MAIN_STREAM
        origin = (id(self.source(chunk.set, stream)), self.streams[stream].cmvn)
        inputs = {
            "utterances": self.shared(chunk, origin, lambda: self._items(chunk, stream)),
            "cmvn": self._cmvn(chunk, stream),
            "pipe": self._pipe(chunk.set, stream),
        }
        wildcards = chunk.wildcards | {"stream": stream}
        notes = {"kaldi": bool(inputs["pipe"])}
        settings = self.feature_settings(stream)
        if chunk.perturbed:
            settings["perturb"] = {"speed": chunk.speed, "volume": chunk.volume}
        return self.add("features", wildcards, inputs, settings, notes)["features"]
