"""One experiment's view of its datasets: their utterances, streams and chunks."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_text
from werflow.config.data import Features
from werflow.config.experiment import Experiment
from werflow.config.model import ModelConfig
from werflow.corpus import chunks
from werflow.corpus.datasets import has_only_features
from werflow.corpus.features import Perturbation
from werflow.corpus.normalise import Spelling
from werflow.corpus.selection import Selection
from werflow.corpus.text import Reference
from werflow.engine.inputs import File, Manifest
from werflow.pipeline.data.commands import Commands, survey_commands
from werflow.pipeline.data.sources import Source, survey_matrices
from werflow.pipeline.data.spelling import experiment_spelling
from werflow.pipeline.data.survey import Survey
from werflow.pipeline.data.usable import Scp, UsableSet
from werflow_runtime.extractors import FRAME_SHIFT
from werflow_runtime.segments import Segment

Value = TypeVar("Value")

GMM_STREAM = "gmm.features"
VARIANT = "@"  # in a path, between a name and what was done to it: no name of the user's has one
HIGHEST_DEFAULT_RATE = 16000
BUSY_CORES = 16


@dataclass(frozen=True)
class Chunk:
    """A part of a set that one job handles."""

    set: str
    number: int
    utterances: Sequence[Segment]
    layout: tuple[Hashable, ...]
    """What decided the members, as a key for work that experiments share."""
    frames: int
    """About how many frames it has: an equal share of its set's."""
    threads: int
    """The threads for a job on it. The fewer chunks a set has, the more each must fill."""
    perturbation: Perturbation | None = None
    """How its audio is changed, if it is a copy to train on."""
    segments: File | None = None
    """The file of its segments, if a job has cut its long utterances."""
    variant: str = ""
    """What sets it apart from the plain chunk of its number."""

    @property
    def speed(self) -> float:
        return self.perturbation.speed if self.perturbation else 1

    @property
    def unperturbed(self) -> "Chunk":
        return replace(self, perturbation=None)

    @property
    def copy(self) -> str:
        """The name of the set, or of this perturbed copy of it."""
        speed = f"speed{self.speed}" if self.perturbation else ""
        return VARIANT.join(filter(None, [self.set, self.variant, speed]))

    @property
    def wildcards(self) -> dict[str, str | int]:
        return {"set": self.copy, "chunk": self.number}


@dataclass(frozen=True, eq=False)
class Corpus:
    """An experiment's config, as it applies to the data. The survey remembers what is read."""

    config: Experiment
    survey: Survey
    cut_by_text: Mapping[tuple[str, int], File] = field(default_factory=dict)
    """By set and chunk, the segments that alignment has cut long recordings into."""

    @property
    def speeds(self) -> list[float]:
        return sorted(set(map(float, self.config.perturb.speeds)))

    def location(self, name: str) -> str:
        """The set, as messages name it."""
        return self.selection(name).label

    @cached_property
    def streams(self) -> dict[str, Features]:
        """The streams that are made from the data, the GMMs' first, each with a definite type."""
        config = self.config
        streams = {} if config.from_kaldi else {GMM_STREAM: config.gmm.features}
        streams |= {n: s for n, s in config.feature_streams.items() if s.type != "fmllr"}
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

    def selection(self, name: str) -> Selection:
        return Selection.of(self.config.datasets[name], self.config.split, self.uses_audio)

    def _scp(self, name: str, stream: str) -> Scp:
        if self.streams[stream].type != "kaldi":
            return None
        archive = (dataset := self.config.datasets[name]).archives.get(stream)
        return (Path(archive.scp) if archive else Path(dataset.dir, "feats.scp")).expanduser()

    def skips_unusable(self, name: str) -> bool:
        return self.config.datasets[name].leave_out == "unusable"

    def _scps(self, name: str) -> tuple[Scp, ...]:
        return tuple(self._scp(name, stream) for stream in self.streams)

    def usable(self, name: str) -> UsableSet:
        def shared() -> UsableSet:
            sifted = self._scps(name) if self.skips_unusable(name) else ()
            usable = UsableSet(self.selection(name), sifted, self.survey)
            return self.survey.once(usable, lambda: usable)

        return self.survey.once((self, "usable", name), shared)

    def origin(self, name: str, stream: str) -> Hashable:
        """Equal where the same utterances are read from the same audio or archives."""
        return self.usable(name), self._scp(name, stream)

    def text_key(self, name: str) -> Hashable:
        """Equal where the same utterances have the same normalised text."""
        return self.usable(name), self._spelling_key

    def faults(self, name: str) -> Problems:
        """What is wrong with single utterances, in any of their streams."""
        return self.usable(name).faults(self._scps(name))

    @cached_property
    def _spelling_key(self) -> str:
        return repr(self.spelling)

    @cached_property
    def spelling(self) -> Spelling | None:
        training = map(self.selection, self.config.use.train)
        return experiment_spelling(self.config, self.survey, training)

    def utterances(self, name: str) -> list[Segment]:
        """A set's usable utterances, with their text normalised."""
        given, spelling = self.usable(name).utterances, self.spelling
        if not spelling:
            return given
        key = (self.text_key(name), "normalised")
        return self.survey.once(key, lambda: spelling.normaliser().utterances(given))

    def source(self, name: str, stream: str) -> Source:
        return self.usable(name).source(self._scp(name, stream))

    def pipe(self, name: str, stream: str) -> str | None:
        archive = self.config.datasets[name].archives.get(stream)
        return archive.pipe if archive else None

    def pipe_files(self, name: str, stream: str) -> Commands:
        """The files that a stream's pipe reads, as for a dataset with that one command."""
        places = {str(self.pipe(name, stream)): f"datasets.{name}.archives.{stream}.pipe"}
        survey, reads = self.survey, self.selection(name).reads
        look = partial(survey_commands, places, reads, survey.facts, survey.problems)
        return survey.once(("pipe", *places, reads), lambda: look(name=repr(places)))

    def given_cmvn(self, name: str, stream: str) -> Source | None:
        """The speakers' statistics in `cmvn.scp`, which go with `feats.scp` alone."""
        settings, label = self.streams[stream], self.location(name)
        scp = Path(self.config.datasets[name].dir, "cmvn.scp").expanduser()
        from_feats = settings.type == "kaldi" and stream not in self.config.datasets[name].archives
        if not (from_feats and settings.cmvn == "speaker" and scp.exists()):
            return None
        speakers = (utterance.speaker for utterance in self.utterances(name))
        survey = self.survey
        look = partial(survey_matrices, scp, speakers, survey.facts, survey.problems, label)
        return survey.once((self.usable(name), "cmvn"), look)

    def frames(self, *names: str) -> int:
        stream = next(iter(self.streams))
        return sum(self.usable(name).frames(self._scp(name, stream)) for name in names)

    def sample_rate(self, stream: str) -> int:
        """A stream's rate: as given, or else the training audio's commonest, up to 16 kHz."""
        rates = sum(
            (self.source(name, stream).rates for name in self.config.use.train), Counter[int]()
        )
        commonest = min(rates, key=lambda rate: (-rates[rate], rate))
        return self.streams[stream].sample_rate or min(commonest, HIGHEST_DEFAULT_RATE)

    @cached_property
    def frame_shift(self) -> float:
        """The seconds from one frame of features to the next. Kaldi's may state their own."""
        stated = Path(self.selection(self.config.use.train[0]).location, "frame_shift").expanduser()
        if self.uses_audio or not stated.exists():
            return FRAME_SHIFT
        try:
            return float(read_text(stated))
        except ValueError:
            raise WerflowError(
                f"{stated}: expected the seconds of a frame, such as 0.01."
            ) from None

    def feature_settings(self, stream: str) -> Features:
        """A stream's settings, with what the data decides filled in and what is unused left out."""
        if stream in self.config.adapted_streams:
            return self.config.feature_streams[stream]
        features = self.streams[stream]
        if features.type == "kaldi":
            return Features(**features.model_dump(include={"type", "cmvn", "norm_vars", "deltas"}))
        resolved = {"sample_rate": self.sample_rate(stream), "mel_bins": features.bins}
        return features.model_copy(update=resolved)

    def compact(self, stream: str) -> bool:
        """Whether a stream is stored in 16 bits. fMLLR features are, if the GMM's are."""
        return self.streams[GMM_STREAM if stream in self.config.adapted_streams else stream].compact

    @property
    def model(self) -> ModelConfig:
        """The config's model. Networks that read samples get the audio's rate, unless told one."""
        model, streams = self.config.model, self.config.feature_streams
        raw = [name for name, stream in streams.items() if stream.type == "waveform"]
        return model.at_sample_rate(self.sample_rate(raw[0])) if raw else model

    def references(self, name: str) -> Manifest[dict[str, Reference]]:
        """A set's reference transcripts, by utterance id."""
        utterances = self.utterances(name)
        return self.survey.once(
            (self.text_key(name), "references"),
            lambda: Manifest.of(
                {u.id: Reference(u.id, u.speaker, u.text) for u in utterances},
                f"transcripts of {name}",
            ),
        )

    def _grouped(self, name: str) -> bool:
        """Whether CMVN or fMLLR needs all of a speaker's utterances in one chunk."""
        by_speaker = (
            stream for stream, features in self.streams.items() if features.cmvn == "speaker"
        )
        return self.config.last_stage == "sat" or not all(
            self.given_cmvn(name, s) for s in by_speaker
        )

    def _count(self, name: str) -> int:
        """The number of chunks that a set is stored in."""
        count = self.config.datasets[name].chunks
        # A training set's `chunks` is about the network; the GMMs should not be redone for it.
        if not count or (name in self.config.use.train and not self.config.from_kaldi):
            return chunks.stored_chunks(self.frames(name))
        return count

    def chunks(self, name: str) -> list[Chunk]:
        """A set's chunks, as they are before any cutting or perturbation."""
        count, grouped = self._count(name), self._grouped(name)
        layout = (self.text_key(name), count, grouped)
        members = self.survey.once(
            layout,
            lambda: chunks.cut(
                self.utterances(name), count, self.usable(name).speaker_groups if grouped else None
            ),
        )
        frames, threads = self.frames(name) // count, max(BUSY_CORES // len(members), 1)
        return [Chunk(name, n, share, layout, frames, threads) for n, share in members.items()]

    def labelled_chunks(self, name: str) -> list[Chunk]:
        """A set's chunks for alignment and training, with long recordings cut by their text."""
        return [
            replace(chunk, segments=cuts, variant="cut")
            if (cuts := self.cut_by_text.get((name, chunk.number)))
            else chunk
            for chunk in self.chunks(name)
        ]

    def training_chunks(self) -> list[Chunk]:
        return [chunk for name in self.config.use.train for chunk in self.labelled_chunks(name)]

    def copies(self, plain: Sequence[Chunk]) -> list[Chunk]:
        """Chunks as the network trains on them, at each speed."""
        volume, corrupt = self.config.perturb.volume, self.config.perturb.corrupt
        copies = (Perturbation(speed=s, volume=volume, corrupt=corrupt) for s in self.speeds)
        changes = [None if copy == Perturbation() else copy for copy in copies]
        return [replace(chunk, perturbation=change) for change in changes for chunk in plain]

    def speakers(self, chunk: Chunk, stream: str) -> Mapping[str, str]:
        """The speaker or utterance whose CMVN statistics and fMLLR transform apply, by id."""
        if self.given_cmvn(chunk.set, stream):
            return {utterance.id: utterance.speaker for utterance in chunk.utterances}
        if self._grouped(chunk.set):
            return self.usable(chunk.set).speaker_groups
        return {utterance.id: utterance.id for utterance in chunk.utterances}

    def shared(self, chunk: Chunk, key: tuple[Hashable, ...], work: Callable[[], Value]) -> Value:
        """What is worked out once for a chunk, for all experiments and perturbed copies."""
        return self.survey.once((chunk.layout, chunk.number, *key), work)
